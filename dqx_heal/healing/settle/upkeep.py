"""Keeping the control tables quick over hundreds of runs. No record is deleted, only files that are no longer used."""

from pyspark.sql import functions as F

from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Writer
from dqx_heal.lakehouse.control.dataset_tables import shared_records
from dqx_heal.lakehouse.control.journal import Note
from dqx_heal.lakehouse.control.records import replace_shelves

EVERY_PASSES = 50


class UpkeepDone(Note):
    kind = "upkeep"


def compact_control_tables(view: DatasetView, writer: Writer, pass_no: int) -> None:
    """Compact and vacuum the control tables, if enough passes have gone by since that was last done."""
    last_done = view.tables.journal.latest(UpkeepDone)
    last_pass = last_done.pass_no if last_done else 0
    if pass_no - last_pass < EVERY_PASSES:
        return
    tables = writer.tables
    _join_shelves(writer, range(last_pass + 1, pass_no + 1))
    audit = shared_records(view.project, view.session, "heal_audit")
    records = [tables.journal.records, tables.inbox.entries, tables.inbox.filed, audit]
    appended = [tables.queue.rows.table, tables.queue.replaced.table, tables.written, tables.overwritten.table]
    appended += [tables.profiles, *(each.table for each in records)]
    growing_tables = [table for table in appended if table.exists()]
    for table in growing_tables:
        table.compact()
    for table in [tables.queue.table, *growing_tables, *tables.working()]:
        if table.exists():
            table.vacuum()  # at Delta's retention of seven days
    writer.note(UpkeepDone(**writer.note_header(pass_no)))


def _join_shelves(writer: Writer, passes: range) -> None:
    """Move the states that these passes settled from their many small partitions into that of the last one."""
    queue = writer.tables.queue
    states = queue.stored_states().where(F.col("shelf").between(passes[0], passes[-1]))
    states = states.withColumn("shelf", F.lit(passes[-1]).cast("long"))
    replace_shelves(queue.table, states.hint("rebalance"), passes)
