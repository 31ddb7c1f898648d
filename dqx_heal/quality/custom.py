"""The check functions that dqx_heal adds to DQX's, and those that users register."""

import importlib
from collections.abc import Callable
from typing import Any

from databricks.labs.dqx.check_funcs import make_condition
from databricks.labs.dqx.checks_resolver import resolve_check_function
from databricks.labs.dqx.rule import CHECK_FUNC_REGISTRY, register_rule
from pyspark.sql import Column
from pyspark.sql import functions as F

from dqx_heal.errors import SettingsError
from dqx_heal.settings.project import Project
from dqx_heal.settings.volumes import open_file

Functions = dict[str, Callable[..., Any]]


def _number(col_name: str) -> Column:
    return F.expr(col_name).try_cast("double")


def _flag(fails: Column, col_name: str, name: str, fault: str) -> Column:
    return make_condition(fails, f"Column '{col_name}' {fault}", f"{col_name}_{name}")


@register_rule("row")
def is_zero(col_name: str) -> Column:
    """Flags a zero. Null passes."""
    return _flag(_number(col_name) == 0, col_name, "is_zero", "is zero")


@register_rule("row")
def is_nan(col_name: str) -> Column:
    """Flags NaN. Null passes."""
    return _flag(F.isnan(_number(col_name)), col_name, "is_nan", "is NaN")


@register_rule("row")
def is_in_exclusive_range(col_name: str, min_val: float, max_val: float) -> Column:
    """Flags a value that is not strictly between the limits. Null passes."""
    inside = (_number(col_name) > min_val) & (_number(col_name) < max_val)
    # `inside` is null for a text that is no number. `eqNullSafe` makes that false, so such a text fails.
    fails = F.expr(col_name).isNotNull() & ~inside.eqNullSafe(True)
    return _flag(fails, col_name, "not_in_exclusive_range", f"is not strictly between {min_val} and {max_val}")


def check_functions(project: Project) -> Functions:
    """Return our functions, and each one that the project's modules mark with DQX's `register_rule`."""
    functions: Functions = {function.__name__: function for function in (is_zero, is_nan, is_in_exclusive_range)}
    for module in project.custom_checks:
        for name, value in _members(project, module).items():
            if not _is_users_check(name, value):
                continue
            if resolve_check_function(name, fail_on_missing=False):
                raise SettingsError(f"{module}: DQX would use its own {name} instead of yours; rename it.")
            functions[name] = value
    return functions


def _is_users_check(name: str, value: object) -> bool:
    """Tell whether a module's member is a registered check, and not one that it only imported from DQX."""
    defined_in = getattr(value, "__module__", None) or ""
    return callable(value) and name in CHECK_FUNC_REGISTRY and not defined_in.startswith("databricks.")


def _members(project: Project, module: str) -> dict[str, Any]:
    """Load a module, given by its import name or as a `.py` file, and return its names."""
    try:
        if not module.endswith(".py"):
            return vars(importlib.import_module(module))
        path = project.path(module)
        with open_file(path) as file:  # which may be on a Volume that is not mounted
            code = compile(file.read(), path, "exec")
        # The file borrows this module's name, because a dataclass in it would look its module up in `sys.modules`.
        namespace = {"__name__": __name__, "__file__": path}
        exec(code, namespace)
        return namespace
    except (ImportError, OSError, SyntaxError) as error:
        raise SettingsError(f"custom_checks: cannot load {module}: {error}") from error
