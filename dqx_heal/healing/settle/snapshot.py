"""The review snapshot: a small summary of what waits, which each pass stores so that readers need no Spark.

It also holds what only a heal can find out cheaply: the rules, and some good rows. Where the snapshot is missing, or
older than the queue, a reader works out the causes again.

A *cause* is the waiting rows of one signature. Its *rivals* are the fixes that were considered but not trusted, which
a reviewer may choose.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime

from dqx_heal.errors import ChecksError
from dqx_heal.healing.doubted_rows import read_undoubted_target
from dqx_heal.healing.pass_records import Opened, Proposed
from dqx_heal.healing.settle.rows_to_replace import copy_rows_to_replace
from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Writer
from dqx_heal.lakehouse.backend.tables import Row
from dqx_heal.lakehouse.target import INGESTED_AT
from dqx_heal.lakehouse.text import row_as_text
from dqx_heal.model.base import Model, TextRow, digest
from dqx_heal.model.fix import Fix
from dqx_heal.model.reasons.reason import AnyReason
from dqx_heal.model.reasons.row_status import reason_for_violation
from dqx_heal.model.rule_wording import listed, wants, wants_without_values
from dqx_heal.model.sql_quoting import quoted
from dqx_heal.model.violation import DUPLICATE_KEY, OVERWRITING, Signature

WAITS_SQL = "status IN ('held', 'escalated')"  # SQL for a row that waits for a person

# These limits keep the snapshot small, however many rows wait.
MAX_RIVALS = 5  # for each cause
MAX_RIVAL_VALUES = 10_000
MAX_ALLOWED = 200  # values of a rule's list
MAX_PARENT_VALUES = 1000
MAX_GOOD_ROWS = 1000
MAX_GOOD_CELLS = 20_000
MAX_TEXT = 1000  # characters of a cell or a sentence
MAX_EXAMPLE = 40  # characters of a good value that a rule's wording quotes

_SINGLE_VALUE = (bool, int, float, str)
_CAUSES_SQL = (
    "SELECT signature, count(*) AS n, sum(CASE WHEN status = 'held' THEN 1 ELSE 0 END) AS held, "
    "mode(reason) AS reason, min(queued_at) AS since, max(queued_at) AS newest, max(pass_no) AS last_pass, "
    "max(updated_at) AS changed_at, min(delivered_at) AS first_delivery, max(delivered_at) AS last_delivery, "
    f"count(DISTINCT delivered_at) AS deliveries FROM {{table}} WHERE {WAITS_SQL} GROUP BY 1 ORDER BY n DESC, signature"
)


class RuleForReview(Model):
    """What a reviewer needs to know about a signature."""

    wants: str  # the rule in words
    wants_masked: str = ""  # shown in its place if the rule reads a sensitive column
    name: str = ""  # of the check
    columns: tuple[str, ...] = ()  # those that it flags
    read: tuple[str, ...] = ()  # and those that it compares them with
    allowed: tuple[str, ...] = ()
    is_uniqueness: bool = False

    # What it takes to check a typed value, and to draft a change to the rule.
    function: str = ""
    arguments: dict[str, bool | int | float | str] = {}  # those that are single values
    has_filter: bool = False  # whether the rule has a filter on other columns than those that it reads
    allowed_is_complete: bool = False  # nothing but `allowed` passes
    lists_numbers: bool = False
    parent_values: tuple[str, ...] = ()  # of a foreign key: some of the values that it may refer to

    @classmethod
    def of(cls, signature: Signature, good_rows: Sequence[TextRow] = ()) -> "RuleForReview":
        good_values = (row.get(column) for row in good_rows for column in signature.columns)
        example = next((value for value in good_values if value and len(value) <= MAX_EXAMPLE), None)
        items = _listed_items(signature)
        return cls(
            wants=wants(signature, example)[:MAX_TEXT],
            wants_masked=wants_without_values(signature)[:MAX_TEXT],
            name=signature.name,
            columns=signature.columns,
            read=signature.read,
            allowed=tuple(signature.allowed[:MAX_ALLOWED]),
            is_uniqueness=signature.is_uniqueness,
            function=signature.function,
            arguments={name: value for name, value in signature.arguments.items() if isinstance(value, _SINGLE_VALUE)},
            has_filter=not set(signature.involved) <= set(signature.read),
            allowed_is_complete=0 < len(items) <= MAX_ALLOWED and all(map(_is_literal, items)),
            lists_numbers=any(map(_is_number, items)),
        )

    def without_values(self) -> "RuleForReview":
        words = self.wants_masked or f"{listed(self.columns, 'and') or 'The row'} must pass its rule"
        return self.model_copy(update={"wants": words, "allowed": (), "arguments": {}, "parent_values": ()})


def _listed_items(signature: Signature) -> list[object]:
    """Return the items of an `is_in_list` rule as the check spells them: `5`, `'NL'`, or SQL such as `upper(x)`."""
    items = signature.arguments.get("allowed")
    return items if isinstance(items, list) and signature.function.endswith("is_in_list") else []


def _is_number(item: object) -> bool:
    return type(item) in (int, float)  # `isinstance` would count booleans too


def _is_literal(item: object) -> bool:
    return _is_number(item) or bool(re.fullmatch(r"'[^'\\]*'", str(item)))


class Cause(Model):
    """The waiting rows of one signature."""

    signature: str
    rows: int
    held: int
    reason: AnyReason  # the commonest among them
    since: datetime  # when the first was queued
    newest: datetime  # and the last
    last_pass: int
    changed_at: datetime
    first_delivery: datetime
    last_delivery: datetime
    deliveries: int
    rivals: tuple[Fix, ...] = ()

    @property
    def version(self) -> str:
        """A digest that changes when any of its rows does."""
        return digest([self.rows, self.held, self.last_pass, self.changed_at.timestamp()])

    @property
    def membership_digest(self) -> str:
        """A digest that stays the same over a pass that only checks these rows again and finds the same."""
        reason = reason_for_violation(self.reason, self.signature)
        return digest([self.rows, self.held, self.newest.timestamp(), reason.kind])


class Snapshot(Model):
    queue_stamp: str = ""
    pass_no: int = 0
    causes: tuple[Cause, ...] = ()  # largest first
    rules: dict[str, RuleForReview] = {}  # by signature
    good_rows: tuple[TextRow, ...] = ()  # from the target, without sensitive columns
    sampled_by: str = ""  # the run that took the good rows

    def rule(self, signature: str) -> RuleForReview:
        return self.rules.get(signature) or RuleForReview.of(Signature(id=signature, name=signature, function=""))

    def with_rules(self, signatures: Iterable[Signature], good_rows: Sequence[TextRow], run_id: str) -> "Snapshot":
        rules = {signature.id: RuleForReview.of(signature, good_rows) for signature in signatures}
        return self.model_copy(update={"rules": rules, "good_rows": tuple(good_rows), "sampled_by": run_id})


def current_snapshot(view: DatasetView) -> Snapshot:
    """Return a snapshot of the queue as it is now. This never waits for a heal, and needs no JVM for local tables."""
    stamp = view.tables.queue.stamp()
    stored = _read_stored(view)
    return stored if stored.queue_stamp == stamp else _refresh(view, stored, stamp)


def leave_snapshot(view: DatasetView, writer: Writer, run_id: str | None = None) -> None:
    """Store a new snapshot. A heal gives its `run_id`, so that the rules and good rows are added once per run."""
    snapshot = _refresh(view, _read_stored(view), view.tables.queue.stamp())
    if run_id and snapshot.causes and snapshot.sampled_by != run_id:
        view.session()  # loading the checks needs Spark
        with suppress(ChecksError):  # a killed pass must be closed even if the checks have broken since
            snapshot = snapshot.with_rules(view.checks.signatures.values(), _sample_good_rows(view), run_id)
            snapshot = _with_parent_values(view, snapshot)
    if any(cause.signature in OVERWRITING for cause in snapshot.causes):
        copy_rows_to_replace(view, writer)
    store_snapshot(writer, snapshot)


def store_snapshot(writer: Writer, snapshot: Snapshot) -> None:
    writer.tables.snapshot.replace([{"body": snapshot.model_dump_json()}])


def _read_stored(view: DatasetView) -> Snapshot:
    stored = view.tables.snapshot.where()
    return Snapshot.model_validate_json(stored[0]["body"]) if stored else Snapshot()


def _refresh(view: DatasetView, earlier: Snapshot, stamp: str) -> Snapshot:
    """Work the causes out again from the queue. The rules and good rows stay those of the `earlier` snapshot."""
    groups = view.tables.queue.query(_CAUSES_SQL)
    opened = view.tables.journal.latest(Opened)
    rivals = _rivals_by_signature(view, earlier) if groups else {}
    return earlier.model_copy(
        update={
            "queue_stamp": stamp,
            "pass_no": opened.pass_no if opened else 0,
            "causes": tuple(_build_cause(group, rivals.get(group["signature"], [])) for group in groups),
            "rules": _rules_from_journal(opened.columns if opened else {}) | earlier.rules,
        }
    )


def _build_cause(group: Row, rivals: list[Fix]) -> Cause:
    """Build a cause from a row of `_CAUSES_SQL`. Rivals with the same steps become one."""
    by_steps: dict[str, Fix] = {}
    for fix in rivals:
        steps = fix.describe()
        latest = by_steps.get(steps, fix)  # the latest pass's rivals come first
        by_steps[steps] = _add_values_of(latest, earlier=fix)
    fields = {name: value for name, value in group.items() if name not in ("n", "held")}
    return Cause(**fields, rows=group["n"], held=int(group["held"]), rivals=tuple(by_steps.values())[:MAX_RIVALS])


def _add_values_of(fix: Fix, earlier: Fix) -> Fix:
    """Extend a fix to the values for which an earlier pass offered the same steps, since those rows still wait."""
    if fix.only_values is None or not earlier.only_values:
        return fix
    return fix.replace(only_values=tuple(dict.fromkeys((*fix.only_values, *earlier.only_values)))[:MAX_RIVAL_VALUES])


def _rivals_by_signature(view: DatasetView, earlier: Snapshot) -> dict[str, list[Fix]]:
    """Return the fixes that passes considered and did not trust, those of the latest pass first."""
    rivals: dict[str, list[Fix]] = defaultdict(list)
    for note in sorted(view.tables.journal.all(Proposed, earlier.pass_no), key=lambda note: -note.pass_no):
        for diagnosis in note.diagnoses:
            rivals[diagnosis.signature].extend(diagnosis.rivals)
    for cause in earlier.causes:
        rivals[cause.signature].extend(cause.rivals)
    return rivals


def _rules_from_journal(columns_by_signature: Mapping[str, tuple[str, ...]]) -> dict[str, RuleForReview]:
    """Return the little that the journal tells about the rules, for use until a heal has stored them."""
    return {
        name: RuleForReview.of(
            Signature(
                id=name, name=name, function="is_unique" if name == DUPLICATE_KEY else "", columns=columns, read=columns
            )
        )
        for name, columns in columns_by_signature.items()
    }


def _with_parent_values(view: DatasetView, snapshot: Snapshot) -> Snapshot:
    """Add to each foreign key under which rows wait the values that a person can pick from."""
    rules = dict(snapshot.rules)
    for cause in snapshot.causes:
        signature = view.checks.signatures.get(cause.signature)
        if signature and signature.function == "foreign_key" and not signature.arguments.get("negate"):
            values = _read_parent_values(view, signature)
            rules[signature.id] = rules[signature.id].model_copy(update={"parent_values": values})
    return snapshot.model_copy(update={"rules": rules})


def _read_parent_values(view: DatasetView, signature: Signature) -> tuple[str, ...]:
    """Return some of the values that a foreign key may have.

    Return none unless it refers to one plain column of a reference table, and that column is not sensitive.
    """
    name = signature.arguments.get("ref_df_name")
    columns = signature.arguments.get("ref_columns") or []
    if not name or len(columns) != 1:
        return ()
    [column] = columns
    parent = view.checks.reference(name)
    its_dataset = view.project.datasets.get(view.dataset.references[name])
    if column not in parent.columns or (its_dataset and its_dataset.is_sensitive(column)):
        return ()
    values = parent.selectExpr(f"CAST({quoted(column)} AS STRING) AS value").dropna().distinct()
    return tuple(row[0][:MAX_TEXT] for row in values.orderBy("value").head(MAX_PARENT_VALUES))


def _sample_good_rows(view: DatasetView) -> list[TextRow]:
    types = {
        column: column_type
        for column, column_type in view.merged_types.items()
        if column != INGESTED_AT and not view.dataset.is_sensitive(column)
    }
    if not types:
        return []
    limit = min(MAX_GOOD_ROWS, MAX_GOOD_CELLS // len(types))
    rows = read_undoubted_target(view).limit(limit).select(row_as_text(types)).collect()
    return [{column: text and text[:MAX_TEXT] for column, text in row[0].items()} for row in rows]
