"""Finding the rows that are in doubt: an open incident says that their delivery may have wrong values.

Such rows get no inferred fix, and are not used as evidence for one.
"""

from collections.abc import Sequence
from datetime import datetime

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from dqx_heal.healing.pass_records import Opened, Span
from dqx_heal.healing.view import DatasetView
from dqx_heal.incidents.incident_log import load_feed
from dqx_heal.lakehouse.target import FROM_DELIVERY, INGESTED_AT

# If Monday's file arrives after Tuesday's, the quality gate moves its rows' `_ingested_at` back, so that they count as
# older versions. FROM_DELIVERY keeps the time of the delivery. Rows of a doubted delivery must be found at both times.
_MOVED_TIMES = f"""SELECT DISTINCT {FROM_DELIVERY} AS delivery, {INGESTED_AT} AS moved_to FROM {{table}}
    WHERE {FROM_DELIVERY} >= :first AND {INGESTED_AT} != {FROM_DELIVERY}"""


def find_doubted_spans(view: DatasetView) -> tuple[Span, ...]:
    """Return the time ranges of the doubted deliveries. A row is in doubt if its delivery time lies in one."""
    feed = load_feed(view.tables)
    spans = {(delivery.at, delivery.until or delivery.at) for delivery in feed.doubted_deliveries()}
    quarantine = view.tables.quarantine
    if spans and view.dataset.source and quarantine.exists() and FROM_DELIVERY in quarantine.schema().names:
        doubted = {start for start, _ in spans}
        moves = quarantine.query(_MOVED_TIMES, first=min(doubted))
        moved_times = {move["moved_to"] for move in moves if move["delivery"] in doubted}
        # A moved time that is another delivery's is left out, or all of that delivery would be in doubt. A row gets
        # such a time only if the order of the two is unknown, and it then waits for a person anyway.
        spans |= {(time, time) for time in moved_times - {delivery.at for delivery in feed.deliveries}}
    return tuple(sorted(spans))


def in_doubt_sql(spans: Sequence[Span], time_column: str = "delivered_at") -> str:
    """Return SQL for whether a row's time lies in one of the spans."""
    tests = [f"{time_column} BETWEEN {_literal(start)} AND {_literal(end)}" for start, end in spans]
    return f"coalesce({' OR '.join(tests)}, false)" if tests else "false"


def is_in_doubt(view: DatasetView, time_column: str = "delivered_at") -> Column:
    """Tell whether a queue row was in doubt when the latest pass opened. All stages of a pass then agree."""
    opened = view.tables.journal.latest(Opened)
    return F.expr(in_doubt_sql(opened.inputs.doubted if opened else (), time_column))


def read_undoubted_target(view: DatasetView) -> DataFrame:
    """Read the target's rows, less those in doubt. An adopted target does not say which run a row came from."""
    rows = view.target.table.read()
    return rows.where(~is_in_doubt(view, INGESTED_AT)) if INGESTED_AT in view.target.types else rows


def _literal(time: datetime) -> str:
    return f"TIMESTAMP '{time.isoformat()}'"
