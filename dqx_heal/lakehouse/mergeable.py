"""Finds out whether a target can take our MERGE, before any work is done and without writing to it."""

from collections.abc import Collection, Iterator

from dqx_heal.errors import PlatformError
from dqx_heal.lakehouse import merge
from dqx_heal.lakehouse.backend.tables import Table
from dqx_heal.lakehouse.target import Target
from dqx_heal.model.sql_quoting import quoted

_OR_NO_LINEAGE = "or set `lineage_columns: false`"
_UNMERGEABLE_KINDS = {"VIEW": "a view", "MATERIALIZED_VIEW": "a materialised view", "FOREIGN": "a foreign table"}


def require_mergeable(target: Target, given: Collection[str] | None, updates: bool = True) -> None:
    """Raise if a heal could not write to the target. `given` are the columns that rows bring, if those are known."""
    problem = next(_catalog_problems(target), None) or next(_schema_problems(target, given, updates), None)
    if problem:
        raise PlatformError(f"The target {target.table.location} {problem}")


def grant(privileges: str, table: Table) -> str:
    """Return the statement that an administrator would run."""
    return f"GRANT {privileges} ON TABLE {table.location} TO `PRINCIPAL`;"


def _catalog_problems(target: Target) -> Iterator[str]:
    """Ask the catalog what kind of table this is, and whether it would accept our statements."""
    table = target.table
    present = {name.lower() for name in target.schema.names}
    missing_lineage = [name for name in target.lineage if name not in present]
    kind = table.catalog_kind()
    if kind in _UNMERGEABLE_KINDS:
        yield (
            f"is {_UNMERGEABLE_KINDS[kind]}, which takes no MERGE. "
            "Name a Delta table as `target`, and have its readers take the union of both."
        )
    if kind == "STREAMING_TABLE" and missing_lineage:
        yield f"is a streaming table. Add {', '.join(missing_lineage)} to it in its pipeline, {_OR_NO_LINEAGE}."
    if refusal := _merge_refusal(target):
        yield f"takes no MERGE: {refusal} If that is for want of a privilege: {grant('SELECT, MODIFY', table)}"
    columns = ", ".join(f"{quoted(name)} {target.lineage[name].simpleString()}" for name in missing_lineage)
    if columns and (refusal := table.refusal(f"ALTER TABLE {table.sql_name} ADD COLUMNS ({columns})")):
        yield f"takes no new columns: {refusal} Have its owner add ({columns}), {_OR_NO_LINEAGE}."


def _merge_refusal(target: Target) -> str | None:
    if not set(target.key) <= set(target.types) or _generated_key_columns(target):
        return None  # a wrong key has a clearer message of its own
    name = target.table.sql_name
    no_rows = f"(SELECT * FROM {name} WHERE false)"
    insert = merge.insert(target.written(target.types))
    return target.table.refusal(f"MERGE INTO {name} t USING {no_rows} s ON {merge.join_condition(target.key)} {insert}")


def _generated_key_columns(target: Target) -> list[str]:
    """Return the key columns that are GENERATED ALWAYS AS IDENTITY."""
    return [name for name in target.key if target.filled.identity.get(name) is False]


def _schema_problems(target: Target, given: Collection[str] | None, updates: bool) -> Iterator[str]:
    stored_types = {column.name.lower(): column.dataType for column in target.schema}
    for name, kind in target.lineage.items():
        if stored_types.get(name, kind) != kind:
            yield (
                f"has a column {name} that is no {kind.simpleString()}, as our lineage is. Rename it, {_OR_NO_LINEAGE}."
            )
    if updates and target.table.properties().get("delta.appendOnly", "").lower() == "true":
        yield "is append-only, so no row in it can be replaced. Set `updates: review`."
    for name in _generated_key_columns(target):
        yield f"makes its own {name}, so that cannot be the `key`. Use the columns that identify a delivered row."
    if given is None:
        return
    with_a_value = {*given, *target.filled.values(given), *target.lineage}
    for column in target.schema:
        if not column.nullable and column.name not in with_a_value:
            yield f"needs a value for {column.name}, which the quarantine lacks. Give it a default, or allow null."
