"""Reasons as data: why a row has its status, and what speaks for or against a fix.

A reason is a kind with fields. Code may look at the kind and the fields, and never at the sentence.

    asking_people     Why a row is among those most worth asking about
    delivery_changes  How a delivery differs from its feed's history
    format_evidence   For or against reading a text as a date, a number, a measure or a reference
    lesson_evidence   What a lesson says, and why it may not be used
    model_answers     What came of asking the model
    peer_evidence     What a row's peers say about its value
    playbook_entries  Why a playbook entry changed, kept or dropped a row
    row_status        Why a row has its status
    suggested         Why a value is suggested, and why a confirmed one may merge
    value_evidence    For or against another spelling of a value
    vetoed            Why an inference may never merge

`reason` has the base class, and `words` puts a reason into words.

To add a reason, add a subclass of `Reason` to the module here for its subject, with a `kind` that never changes and
a `sentence`. So that `in_words` can hide sensitive values, put each value from a user's table in a `Cell`, and any
text that may quote one, such as a model's words or an error message, in a `FreeText`.
"""

from importlib import import_module
from pkgutil import iter_modules

# A stored reason can be of any kind, so every module that defines kinds is loaded with the package.
for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")
