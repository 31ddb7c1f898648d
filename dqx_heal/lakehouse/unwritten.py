"""Control tables that keep their writes as query plans, so that an estimate stores nothing."""

from pyspark.sql import DataFrame

from dqx_heal.lakehouse.control import Scratch, Tables
from dqx_heal.lakehouse.journal import UnwrittenJournal
from dqx_heal.lakehouse.queue import SCHEMA, Queue
from dqx_heal.lakehouse.tables import Row
from dqx_heal.lakehouse.text import from_arrow


class UnwrittenQueue(Queue):
    def create(self) -> None:
        stamp = self.table.stamp()
        empty = from_arrow(self.table.session(), SCHEMA.empty_table())
        self.rows = self.table.read(stamp.version) if stamp else empty

    def read(self) -> DataFrame:
        return self.rows

    def add(self, rows: DataFrame) -> None:
        self.rows = self.rows.unionByName(rows)

    def update(self, rows: DataFrame) -> None:
        self.rows = self.rows.join(rows.select("row_id"), "row_id", "left_anti").unionByName(rows)

    def query(self, sql: str, **values: object) -> list[Row]:
        return [row.asDict() for row in self.table.session().sql(sql, table=self.rows).collect()]


class UnwrittenScratch(Scratch):
    def read(self) -> DataFrame:
        return self.rows

    def write(self, rows: DataFrame) -> None:
        self.rows = rows


def make_unwritten(tables: Tables) -> None:
    tables.queue = UnwrittenQueue(tables.queue.table)
    tables.journal = UnwrittenJournal(tables.journal.records.table)
    tables.staging = UnwrittenScratch(tables.staging.table)
    tables.stored = UnwrittenScratch(tables.stored.table)
    tables.patches = {stage: UnwrittenScratch(scratch.table) for stage, scratch in tables.patches.items()}
