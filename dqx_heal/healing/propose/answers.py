"""Turns people's decisions into answers: each row as the person saw it and as they left it. Locally it needs no JVM.

A decision is about one row, or about a cause: all rows that wait under one signature. Three kinds of dict occur here:

    decision  A row of `inbox.DECISIONS`. A decision that names several rows has one for each, with one `decision_id`
    row       A state of `queue.SCHEMA`, with the delivered cells as text under `original`
    entry     One `queue.CHANGE` of a row's `history`. A decision's entry has the `decision_id` as its `fix_id`
"""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.backend.tables import Row, in_parts
from dqx_heal.model.base import TextRow
from dqx_heal.model.decision import APPROVE, EDIT, FIX, REJECT, RETRY
from dqx_heal.model.fields import patched, with_fields
from dqx_heal.model.fix import LEARNT, Fix
from dqx_heal.model.lesson import Answer
from dqx_heal.model.reasons.lesson_evidence import AnsweredCause, AnsweredRow
from dqx_heal.model.reasons.reason import Cell
from dqx_heal.model.reasons.row_status import DeliveryWasWithdrawn
from dqx_heal.model.steps import apply_steps
from dqx_heal.model.violation import UNDONE, Signature

MAX_ANSWERS = 500  # the latest
MAX_CAUSE_DECISIONS = 10  # the latest approvals and edits of whole causes. A fix for a cause always counts
ROWS_PER_CAUSE = 200  # so many are read, to see which kinds of value a decision about the cause was made for
MAX_ROWS_LOOKED_AT = 100  # nobody reads more rows than this for one decision, so a larger one is a single answer
Signatures = Mapping[str, Signature]


def answers_of(view: DatasetView, decisions: Sequence[Row], signatures: Signatures) -> list[Answer]:
    """Return the answers, oldest first. A row counts with its latest decision, and not at all while it is undone."""
    rows_by_decision = Counter(decision["decision_id"] for decision in decisions)
    latest = {decision["row_id"]: decision for decision in decisions if decision["row_id"]}
    about_rows = _keep_latest([decision for decision in latest.values() if decision["action"] != RETRY])
    about_causes = [decision for decision in decisions if not decision["row_id"]]
    approvals_and_edits = [decision for decision in about_causes if decision["action"] in (APPROVE, EDIT)]
    with_a_fix = [decision for decision in about_causes if decision["action"] == FIX]

    decided = [(decision["row_id"], decision) for decision in about_rows]
    for decision in approvals_and_edits[-MAX_CAUSE_DECISIONS:] + with_a_fix:
        decided += [(row_id, decision) for row_id in _row_ids_of_cause(view, decision) if row_id not in latest]
    rows = {row["row_id"]: row for row in view.tables.queue.rows_by_id([row_id for row_id, _ in decided])}

    answers = []
    for row_id, decision in sorted(decided, key=lambda pair: (pair[1]["number"], pair[0])):
        row = rows.get(row_id)
        if row and row["signature"] != UNDONE:
            looked_at = _was_looked_at(decision, rows_by_decision)
            answers.append(answer_of(row, decision, signatures, looked_at, view.dataset.key))
    return answers


def _was_looked_at(decision: Row, rows_by_decision: Counter[str]) -> bool:
    """Tell whether the person looked at this very row."""
    return (
        bool(decision["row_id"])
        and not decision["fix"]
        and rows_by_decision[decision["decision_id"]] <= MAX_ROWS_LOOKED_AT
    )


def _keep_latest(decisions: list[Row]) -> list[Row]:
    """Return the latest decisions about rows. One that names many rows must not push out all the others."""
    taken: Counter[str] = Counter()
    kept = []
    for decision in sorted(decisions, key=lambda decision: -decision["number"]):
        taken[decision["decision_id"]] += 1
        if taken[decision["decision_id"]] <= MAX_ROWS_LOOKED_AT:
            kept.append(decision)
    return kept[:MAX_ANSWERS]


def _row_ids_of_cause(view: DatasetView, decision: Row) -> Iterator[str]:
    """Return the ids of some rows that a decision about a whole cause has reached.

    Those were handled by a pass after the decision, or are in the running pass (shelf 0), with their old `pass_no`.
    The earliest pass comes first, and within a pass the rows that merged.
    """
    where = "(pass_no > :after OR shelf = 0) AND array_contains(first_violations, :signature)"
    sql = f"""
        SELECT row_id
        FROM (SELECT row_id, pass_no, status, explode(history) AS entry FROM {{table}} WHERE {where}) AS entries
        WHERE entry.fix_id = :id
        ORDER BY pass_no, status <> 'merged', row_id
        LIMIT {ROWS_PER_CAUSE}
    """
    values = {"after": decision["after_pass"], "signature": decision["signature"], "id": decision["decision_id"]}
    rows = view.tables.queue.query(sql, **values)
    return (row["row_id"] for row in rows)


def _changed_cells(entries: Sequence[Row]) -> TextRow:
    """Return the cells that these entries of a history set. A later entry wins."""
    return {name: value for entry in entries for name, value in (entry["cells"] or {}).items()}


def _changes_seen_and_cells_given(row: Row, decision: Row) -> tuple[list[Row], TextRow]:
    """Return the changes that the row had when the person saw it, and the cells that their decision gave it."""
    history = list(row["history"] or ())
    applied_at = next((n for n, entry in enumerate(history) if entry["fix_id"] == decision["decision_id"]), None)
    earlier = history if applied_at is None else history[:applied_at]
    last_retry = max((n for n, entry in enumerate(earlier) if entry["method"] == RETRY), default=0)
    earlier = earlier[last_retry:]  # a retry discards the changes before it
    if applied_at is not None:
        return earlier, _changed_cells([history[applied_at]])
    # No heal has applied the decision yet, so work out what it will do.
    if decision["fix"]:
        fix = Fix.model_validate_json(decision["fix"])
        seen = with_fields(patched(row["original"], _changed_cells(earlier)), fix.columns)
        fixed = apply_steps(fix.steps, seen)
        return earlier, {name: value for name, value in fixed.items() if value != seen.get(name)}
    approved = list(row["proposed"] or ()) if decision["action"] == APPROVE else []
    return earlier + approved, dict(decision["cells"] or {})


def _is_withdrawn(row: Row) -> bool:
    return bool(row["reason"] == DeliveryWasWithdrawn().to_stored())


def find_withdrawn_rows(view: DatasetView, row_ids: Iterable[str]) -> frozenset[str]:
    """Return the ids of those rows whose file was withdrawn."""
    sql = "SELECT row_id FROM {table} WHERE reason = :reason AND row_id IN :ids"
    reason = DeliveryWasWithdrawn().to_stored()
    parts = (view.tables.queue.query(sql, reason=reason, ids=ids) for ids in in_parts(sorted(set(row_ids))))
    return frozenset(row["row_id"] for rows in parts for row in rows)


def _answer_id(row: Row, decision: Row, looked_at: bool) -> str:
    """Return the answer's id. A lesson needs answers with two different ids, so those that share one count once.

    What was right for a withdrawn file may be wrong for every other, so the answers about withdrawn rows share an id.
    Each still holds back a fix or a lesson that goes against it.
    """
    if _is_withdrawn(row):
        return "withdrawn"
    return f"{decision['decision_id']} {row['row_id'] if looked_at else ''}"


def _backed_by_people(entries: Sequence[Row], decision: Row) -> list[Row]:
    """Return the entries that a person made (a lesson's are not), and then those that this decision approves."""
    by_people = [entry for entry in entries if entry["source"] == "person" and entry["method"] not in LEARNT]
    is_approval = decision["action"] == APPROVE
    return by_people + [entry for entry in entries if is_approval and entry["signature"] == decision["signature"]]


def answer_of(
    row: Row, decision: Row, signatures: Signatures, looked_at: bool = True, key_columns: Sequence[str] = ()
) -> Answer:
    """Return what one decision says about one row.

    A row comes with `country` "U.K." and `qty` "two". A fix of ours sets "GB", and the person then types 2. `before`
    has "GB" and "two", `after` has "GB" and "2", and only `qty` is `flagged`. So we learn nothing from our own fix. It
    would be part of the answer only if the person had approved the row under that fix's signature.
    """
    earlier, given_now = _changes_seen_and_cells_given(row, decision)
    answered = _changed_cells(_backed_by_people(earlier, decision)) | given_now
    fixed_by_us = {name: value for name, value in _changed_cells(earlier).items() if name not in answered}
    by_playbook = _changed_cells([entry for entry in earlier if entry["source"] == "playbook"])
    # An answered cell goes back to how it was delivered, or to what the playbook made of it.
    before = with_fields(row["original"] | by_playbook | fixed_by_us, answered)

    rejected = decision["action"] == REJECT
    violations = [decision["signature"]] if rejected else [decision["signature"], *row["first_violations"]]
    rules = [signatures.get(name) for name in violations]
    flagged = {name for rule in rules if rule and not rule.is_uniqueness for name in rule.columns} - set(fixed_by_us)

    author = {"who": decision["who"], "decision_id": decision["decision_id"]}
    key = [Cell(column=column, value=part) for column, part in zip(key_columns, json.loads(row["key"]), strict=False)]
    is_for_cause = decision["fix"] and not decision["row_id"]
    return Answer(
        id=_answer_id(row, decision, looked_at),
        label=AnsweredRow(**author, key=key) if looked_at else AnsweredCause(**author, signature=decision["signature"]),
        before=before,
        after=before | answered,
        flagged=tuple(sorted(flagged)),
        rejected=rejected,
        is_withdrawn=_is_withdrawn(row),
        violations=tuple(dict.fromkeys(rule.id for rule in rules if rule)),
        decision_id=decision["decision_id"],
        steps=Fix.model_validate_json(decision["fix"]).steps if is_for_cause else {},
    )
