"""Reasons as data: why a row has its status, and what speaks for or against a fix.

A reason is a kind with fields. Code may look at the kind and the fields, and never at the sentence.

To add a reason, add a subclass of `Reason` to the module here for its subject, with a `kind` that never changes and
a `sentence`. So that `in_words` can hide sensitive values, put each value from a user's table in a `Cell`, and any
text that may quote one, such as a model's words or an error message, in a `FreeText`.
"""

from importlib import import_module
from pkgutil import iter_modules

# A stored reason can be of any kind, so every module that defines kinds is loaded with the package.
for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")
