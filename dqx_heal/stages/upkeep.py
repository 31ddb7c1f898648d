"""Keeping control tables quick over hundreds of runs. No record is ever deleted, only superseded files."""

from pyspark.sql import functions as F

from dqx_heal.lakehouse.control import shared_records
from dqx_heal.lakehouse.records import write_rows
from dqx_heal.stages.run import Run

EVERY_PASSES = 50


def keep_healthy(run: Run, pass_no: int) -> None:
    """Move the small shelves of past passes onto one, compact, and vacuum at Delta's retention of seven days."""
    if pass_no % EVERY_PASSES:
        return
    run.fence()
    tables = run.tables
    recent = range(pass_no - EVERY_PASSES + 1, pass_no + 1)
    rows = tables.queue.read().where(F.col("shelf").isin(*recent)).withColumn("shelf", F.lit(pass_no).cast("long"))
    write_rows(tables.queue.table, rows.hint("rebalance"), recent)
    records = [tables.journal.records, tables.decisions, shared_records(run.project, run.session, "heal_audit")]
    remote = [r.table for r in records if not r.table.is_local and r.table.exists()]  # local ones compact as they grow
    for table in remote:
        table.execute(f"OPTIMIZE {table.sql_name}")
    for table in [tables.queue.table, *remote, *tables.working()]:
        if table.exists():
            table.vacuum()
