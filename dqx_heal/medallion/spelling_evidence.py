"""Adding up what earlier files showed about how each number and date column is spelt."""

from collections import defaultdict
from collections.abc import Collection

from dqx_heal.medallion.delivery_history import DeliveryHistory
from dqx_heal.sources.conventions import ColumnEvidence
from dqx_heal.values.numbers import COMMA, POINT


def earlier_evidence(history: DeliveryHistory, new_names: Collection[str]) -> dict[str, ColumnEvidence]:
    """Return the evidence of all deliveries that were not withdrawn, by column. `new_names` are the files to come.

    A file that is saved again repeats its odd values, and counting them twice would make them look like a convention.
    So its earlier content counts only for a column whose spelling it proves by itself.
    """
    replaced = set(history.replacements().values())
    totals: dict[str, ColumnEvidence] = defaultdict(ColumnEvidence)
    for delivery in history.deliveries.values():
        is_outdated = delivery.ingested_at in replaced or delivery.source in new_names
        for name, evidence in delivery.spelling_evidence.items():
            if not is_outdated or _proves_a_spelling(evidence):
                totals[name] += evidence
    return dict(totals)


def _proves_a_spelling(evidence: ColumnEvidence) -> bool:
    proves_date_order = any(map(evidence.dates.proven_order, evidence.dates.witnesses))
    return proves_date_order or any(map(evidence.numbers.proves_mark, (POINT, COMMA)))
