"""Giving the duplicates that lost a tie-break another pass, once that tie-break no longer stands.

That is so when the winner was rejected, or when it must face the tie-break again, as after an edit of the playbook.
Twins are the rows of one key that came in the same delivery.
"""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from dqx_heal.healing.row_conditions import flags_duplicate, only_duplicate_flags, uniqueness_signatures
from dqx_heal.healing.triage.versions import start_again
from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.control.queue import Queue
from dqx_heal.model.reasons.playbook_entries import LostTieBreak
from dqx_heal.model.status import MERGED, OPEN, PENDING, REJECTED, SUPERSEDED

_KIND = LostTieBreak.model_fields["kind"].default
# `reason` is JSON that names its kind in quotes.
_IS_LOSER = f"status = '{SUPERSEDED}' AND reason LIKE '%\"{_KIND}\"%'"
# SQL over a group of twins: one was rejected, and none has merged or still may.
_LOST_ITS_WINNER = (
    f"count(CASE WHEN status = '{REJECTED}' THEN 1 END) > 0 "
    f"AND count(CASE WHEN status IN {(MERGED, *OPEN)} THEN 1 END) = 0"
)


def has_lost_a_tie_break() -> Column:
    return F.expr(_IS_LOSER)


def count_losers_to_revive(queue: Queue, duplicate_signatures: list[str]) -> int:
    """Count the losers whose winner was rejected, or is pending again with one of the `duplicate_signatures`.

    This is the test of `revive_losers` in plain SQL, which needs no Spark for local tables. Keep the two alike.
    """
    if not queue.query(f"SELECT 1 FROM {{table}} WHERE {_IS_LOSER} LIMIT 1"):
        return 0
    parameters = {f"rule{index}": signature for index, signature in enumerate(duplicate_signatures)}
    is_flagged = " OR ".join(f"array_contains(violations, :{name})" for name in parameters) or "false"
    faces_tie_break_again = f"count(CASE WHEN status = '{PENDING}' AND ({is_flagged}) THEN 1 END) > 0"
    sql = f"""SELECT sum(losers) AS n FROM (
        SELECT count(CASE WHEN {_IS_LOSER} THEN 1 END) AS losers FROM {{table}} s
        WHERE key IN (SELECT key FROM {{table}} l WHERE {_IS_LOSER})
        GROUP BY key, delivered_at HAVING ({_LOST_ITS_WINNER}) OR {faces_tie_break_again}
    ) twins"""
    return int(queue.query(sql, **parameters)[0]["n"] or 0)


def revive_losers(view: DatasetView, queue: Queue) -> DataFrame | None:
    """Return new states for the losers whose tie-break no longer stands, or None if there are none."""
    if not count_losers_to_revive(queue, uniqueness_signatures(view)):
        return None
    states = queue.all_states()
    faces_tie_break_again = F.max((F.col("status") == PENDING) & flags_duplicate(view, F.col("violations")))
    twins = states.groupBy("key", "delivered_at").agg(
        (F.expr(_LOST_ITS_WINNER) | faces_tie_break_again).alias("is_undecided")
    )
    losers = states.where(_IS_LOSER).join(twins.where("is_undecided"), ["key", "delivered_at"], "left_semi")
    return start_again(view, losers).withColumn("violations", only_duplicate_flags(view, F.col("violations")))
