"""Copies the target's rows that waiting rows would replace, so that a reviewer sees them without reading the target."""

from pyspark.sql import functions as F

from dqx_heal.healing.apply.target_rows import read_stored_rows, types_with_lineage
from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Writer
from dqx_heal.lakehouse.backend.tables import stream_over
from dqx_heal.lakehouse.casts import to_text
from dqx_heal.lakehouse.control.archive import slots
from dqx_heal.lakehouse.text import text_map
from dqx_heal.model.status import WAITING
from dqx_heal.model.violation import OVERWRITING

_ASKS_TO_REPLACE = f"status IN {WAITING} AND signature IN {OVERWRITING}"


def copy_rows_to_replace(view: DatasetView, writer: Writer) -> None:
    """Fill the table `to_replace`, unless it already has every row that is needed."""
    if _has_all_copies(view):
        return
    view.session()
    slot_of = slots(types_with_lineage(view))
    cells = text_map({name: to_text(F.col(slot_of[name]), kind) for name, kind in view.target.types.items()})
    stored = read_stored_rows(view, view.tables.queue.stored_states().where(_ASKS_TO_REPLACE))
    writer.tables.to_replace.write(stored.select("key", "stored_identity", "copies", cells.alias("cells")))


def _has_all_copies(view: DatasetView) -> bool:
    """Tell whether `to_replace` is up to date.

    It never is while the target has one of the keys twice, since `stored_identity` describes only one of those rows.
    """
    tables = {"states": view.tables.queue.table, "copies": view.tables.to_replace.table}
    lacking = (
        f"SELECT 1 FROM (SELECT stored_row FROM {{states}} WHERE {_ASKS_TO_REPLACE}) s "
        "LEFT JOIN {copies} c ON c.stored_identity = s.stored_row WHERE c.copies IS NULL OR c.copies > 1 LIMIT 1"
    )
    return tables["copies"].exists() and not list(stream_over(tables, lacking, {}))
