"""Scores an `evaluate` run, by comparing the cells that the heal changed with their values before the damage."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, NamedTuple

from dqx_heal.judgement.confidence import rounded_down
from dqx_heal.judgement.texts import same_value
from dqx_heal.model.base import TextRow
from dqx_heal.values.missing import is_missing_marker

CONFIDENCE_BANDS = ((0.95, "0.95 and up"), (0.9, "0.90 to 0.95"), (0.8, "0.80 to 0.90"), (0.0, "below 0.80"))


@dataclass(frozen=True)
class Truth:
    """The rows before and after the damage, by key. `unlisted` has the value taken out of a column's allowed list."""

    rows: Mapping[str, TextRow]
    damaged: Mapping[str, TextRow]
    unlisted: Mapping[str, str]

    def damaged_cells(self, key: str) -> int:
        return sum(_differ(value, self.damaged[key][column]) for column, value in self.rows[key].items())

    def is_right(self, key: str, column: str, value: str | None) -> bool:
        true_value = self.rows[key].get(column)
        return same_value(value, true_value) or (is_missing_marker(value) and is_missing_marker(true_value))


@dataclass(frozen=True)
class Repair:
    value: str | None
    source: str
    confidence: float


@dataclass(frozen=True)
class EvaluatedRow:
    """A quarantined row. Unless it merged, its repairs are those that the gate held.

    `suggested` has the first suggestion for each cell of a row that waits.
    """

    key: str
    merged: bool
    repairs: Mapping[str, Repair]
    suggested: TextRow = field(default_factory=dict)


class _Grade(NamedTuple):
    confidence: float
    is_right: bool


def score_outcomes(truth: Truth, outcomes: Sequence[EvaluatedRow]) -> dict[str, Any]:
    """Return precision and recall overall, by source and by band of confidence, and how good the suggestions are.

    Held fixes count under their band too, so that a lower threshold can be judged. Recall is a share of the damaged
    cells that were *caught*, which means that their row was quarantined.
    """
    groups: dict[tuple[str, str], list[_Grade]] = defaultdict(list)  # keyed like ("source", "playbook")
    for outcome in outcomes:
        for repair, is_right in _grade_repairs(truth, outcome):
            band = next(name for floor, name in CONFIDENCE_BANDS if repair.confidence >= floor)
            names = [("band", band)]
            if outcome.merged:
                names += [("all", "merged"), ("source", repair.source)]
            for name in names:
                groups[name].append(_Grade(repair.confidence, is_right))
    damaged = [truth.damaged_cells(key) for key in truth.rows]
    caught = [truth.damaged_cells(outcome.key) for outcome in outcomes]
    scores = [{"by": by, "name": name, **_score(cells, sum(caught))} for (by, name), cells in sorted(groups.items())]
    suggestions_right = []
    for outcome in outcomes:
        suggestions_right += [truth.is_right(outcome.key, column, value) for column, value in outcome.suggested.items()]
    return {
        "rows": len(truth.rows),
        "damaged": sum(map(bool, damaged)),
        "caught": sum(map(bool, caught)),
        "damaged_cells": sum(damaged),
        "caught_cells": sum(caught),
        "unlisted": dict(truth.unlisted),
        "scores": scores,
        "first_suggestions": {"cells": len(suggestions_right), "right": sum(suggestions_right)},
    }


def _grade_repairs(truth: Truth, outcome: EvaluatedRow) -> Iterator[tuple[Repair, bool]]:
    """Yield each repair that changes its cell, and whether it is right."""
    for column, repair in outcome.repairs.items():
        if _differ(repair.value, truth.damaged[outcome.key].get(column)):
            yield repair, truth.is_right(outcome.key, column, repair.value)


def _differ(one: str | None, other: str | None) -> bool:
    """Tell whether a cell changed. One kind of blank for another is no damage, and no repair, right or wrong."""
    return one != other and not (is_missing_marker(one) and is_missing_marker(other))


def _score(cells: Sequence[_Grade], caught_cells: int) -> dict[str, float]:
    right = sum(cell.is_right for cell in cells)
    return {
        "fixed": len(cells),
        "confidence": rounded_down(fmean(cell.confidence for cell in cells)),
        "precision": rounded_down(right / len(cells)),
        "recall": rounded_down(right / max(caught_cells, 1)),
    }


def describe_result(result: Mapping[str, Any]) -> str:
    """Return the sentences that go above the table of scores."""
    lines = [
        "{dataset}: {damaged_cells} cells damaged in {damaged} of {rows} rows. "
        "The checks caught {caught} of those rows, with {caught_cells} of those cells.".format(**result)
    ]
    lines += [f"{value!r} was taken out of the list for {column}." for column, value in result["unlisted"].items()]
    if "without_model" in result:
        lines.append(f"With the model: {_describe_merged(result)}. {result['model']}")
        lines.append(f"Without it: {_describe_merged(result['without_model'])}.")
    if result["first_suggestions"]["cells"]:
        sentence = "Of the {cells} waiting cells with a suggestion, the first one is right for {right}."
        lines.append(sentence.format(**result["first_suggestions"]))
    overstated = [
        score["name"]
        for score in result["scores"]
        if score["by"] != "band" and score["confidence"] > score["precision"]
    ]
    if overstated:
        lines.append(f"Stated confidence is above measured precision for: {', '.join(overstated)}.")
    return "\n".join(lines)


def _describe_merged(result: Mapping[str, Any]) -> str:
    merged = next((score for score in result["scores"] if score["by"] == "all"), None)
    return "precision {precision}, recall {recall}".format(**merged) if merged else "nothing merged"
