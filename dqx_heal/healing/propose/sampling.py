"""Takes the sample of rows from which fixes are inferred. It is capped in cells, however long the table is.

A sample has quarantined rows, and good rows of the target (`voters` leaves out those that are no evidence).
A row's violation is *covered* if an earlier fix of this pass deals with it or changes its columns, and else *open*.
"""

import gc
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice, zip_longest

import pyarrow as pa
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from dqx_heal.healing.apply.computed_columns import transforms
from dqx_heal.healing.doubted_rows import is_in_doubt
from dqx_heal.healing.passes import Pass
from dqx_heal.healing.propose.confirmations import read_marks, read_releases
from dqx_heal.healing.propose.kept_evidence import with_kept_evidence
from dqx_heal.healing.propose.past_feedback import last_learnt, teaching_of
from dqx_heal.healing.propose.peer_fill import target_text, voters
from dqx_heal.healing.settle.outcomes import verdict
from dqx_heal.healing.view import DatasetView
from dqx_heal.judgement.sample import MAX_CELL, Failing, Sample, WaitingRow
from dqx_heal.lakehouse.backend.tables import Row
from dqx_heal.lakehouse.target import INGESTED_AT
from dqx_heal.lakehouse.text import text_array
from dqx_heal.model.base import TextRow
from dqx_heal.model.shapes import stratum_of
from dqx_heal.model.sql_quoting import literal
from dqx_heal.model.status import WAITING
from dqx_heal.model.violation import Signature

MAX_VALUES = 400  # distinct failing values per signature
WAITING_CELLS = 150_000  # of quarantined rows
GOOD_CELLS = 60_000
ASKING_CELLS = 600_000  # of the quarantined rows for which `take_peers` fetches peers
PEER_CELLS = 1_200_000  # of those peers
MIN_ROWS = 100  # per signature, however wide the table
MIN_GOOD_ROWS = 200
PEERS_PER_VALUE = 25
MANY_ROWS = 10_000  # in a pass; from here on its sample is worth the time that freeing it takes
MAX_CONFIRMED = 20_000
_TOO_LONG = "\x00"  # is fetched in place of a cell that is longer than MAX_CELL


@dataclass(frozen=True)
class TakenSample:
    """A sample, and what it leaves out."""

    sample: Sample
    is_whole: bool  # it has every pending row of its signatures, and every row of the target
    covered: frozenset[str]  # signatures of which an earlier fix of this pass covers some sampled row
    too_long: frozenset[str]  # signatures that read a cell longer than MAX_CELL


def _cells_array(texts: Sequence[Column]) -> Column:
    """Return the texts as one column, `cells`, with a marker in place of any that is too long."""
    return F.array(*[F.when(F.length(text) > MAX_CELL, _TOO_LONG).otherwise(text) for text in texts]).alias("cells")


def _cells_by_name(columns: Sequence[str], values: Sequence[str | None]) -> TextRow:
    return {name: None if value == _TOO_LONG else value for name, value in zip(columns, values, strict=True)}


def _sampling_shares(current: Pass, wanted: Sequence[Signature], max_rows: int) -> dict[str, float]:
    """Return the share of each signature's rows to take, so that about `max_rows` are taken in all.

    The signatures get equal quotas. What a small one does not use goes to the larger ones. With room for 1,000 rows,
    signatures of 200 and 8,000 rows get 200 and 800, which are shares of 1 and 0.1.
    """
    counts = sorted((current.opened.violations[signature.id], signature.id) for signature in wanted)
    shares: dict[str, float] = {}
    for served, (count, name) in enumerate(counts):
        if current.opened.handled <= max_rows:
            quota = count
        else:
            quota = max(max_rows // (len(counts) - served), MIN_ROWS)
            max_rows -= min(quota, count)
        shares[name] = min(quota / count, 1)
    return shares


def _confirmed_row_ids(view: DatasetView) -> list[str]:
    """Return the rows that people lately marked right or released, which a sample must not leave to chance."""
    feedback = view.tables.feedback.in_force()
    released = [row_id for release in read_releases(feedback) for row_id in release.row_ids]
    marked = [each.row_id for mark in read_marks(feedback) if mark.is_right for each in mark.suggestions]
    return [*released, *marked][-MAX_CONFIRMED:]


def _select_queue_rows(current: Pass, columns: Sequence[str], shares: dict[str, float], max_waiting: int) -> DataFrame:
    """Select a share of the pending rows, and some rows that wait for a person.

    The columns are `row_id`, `violations` and these:

        tried     The fixes that have failed on the row
        cells     The texts of `columns` before this pass
        covered   The signatures that a fix of this pass deals with. Null if the row waits for a person
        touched   The columns that such a fix changes. Null likewise
    """
    view = current.view
    draw = F.pmod(F.xxhash64("row_id", F.lit(current.number)), F.lit(10**6)) / 10**6  # from 0 to 1, new in each pass
    row_shares = [F.when(F.array_contains("violations", name), share) for name, share in shares.items()]
    largest_share = F.greatest(F.lit(0), *row_shares)
    cells = _cells_array([view.cells.text(name) for name in columns])
    has_verdict = verdict().isNotNull()  # the playbook rejects it, or it did not win its tie-break: it needs no fix
    touched = F.flatten(F.transform("changes", lambda entry: F.map_keys(entry["cells"])))
    covered = F.when(has_verdict, F.col("violations")).otherwise(F.col("changes.signature"))
    is_taken = draw < largest_share
    if min(shares.values()) < 1 and (confirmed := _confirmed_row_ids(view)):
        is_taken |= F.expr(f"row_id IN ({', '.join(map(literal, confirmed))})")
    rows = current.with_changes(current.pending().where(~is_in_doubt(view)).where(is_taken))
    rows = rows.select("row_id", "violations", "tried", cells, covered.alias("covered"), touched.alias("touched"))
    if not set(WAITING) & set(current.queue.counts()):
        return rows
    waiting = current.queue.waiting(view.types).where(~is_in_doubt(view))
    waiting = waiting.where(F.arrays_overlap("violations", text_array(shares))).limit(max_waiting)
    return rows.unionByName(waiting.select("row_id", "violations", "tried", cells), allowMissingColumns=True)


def _is_covered(signature: Signature, fetched: Row) -> bool:
    return signature.id in fetched["covered"] or not set(signature.columns).isdisjoint(fetched["touched"])


def _sample_queue(current: Pass, wanted: Sequence[Signature], columns: Sequence[str], max_cells: int) -> TakenSample:
    """Return a sample that so far has only quarantined rows."""
    view = current.view
    max_rows = max(max_cells // len(columns), MIN_ROWS)
    shares = _sampling_shares(current, wanted, max_rows)
    signatures = view.checks.signatures | {signature.id: signature for signature in wanted}
    rows = []
    covered: set[str] = set()
    too_long: set[str] = set()
    max_waiting = max_rows // 2  # rows that wait for a person are only evidence, so they get less room
    for fetched in _select_queue_rows(current, columns, shares, max_waiting).toArrow().sort_by("row_id").to_pylist():
        waits = fetched["covered"] is None
        sampled = [] if waits else [name for name in fetched["violations"] if name in shares]
        uncovered = [name for name in sampled if not _is_covered(signatures[name], fetched)]
        long_columns = {name for name, value in zip(columns, fetched["cells"], strict=True) if value == _TOO_LONG}
        with_long_cell = {name for name in uncovered if long_columns & set(signatures[name].involved)}
        covered |= set(sampled) - set(uncovered)
        too_long |= with_long_cell
        row = WaitingRow(
            row_id=fetched["row_id"],
            cells=_cells_by_name(columns, fetched["cells"]),
            violations=tuple(fetched["violations"]),
            open=tuple(name for name in uncovered if name not in with_long_cell),
            tried=tuple(fetched["tried"]),
            waits=waits,
        )
        rows.append(row)
    computed = frozenset(name for name, _ in transforms(view))
    protected = frozenset([*view.dataset.key, *filter(None, [view.dataset.sequence_by]), *computed])
    partly_sampled = frozenset(name for name, share in shares.items() if share < 1)
    sample = Sample(
        signatures=signatures,
        failing={},
        good=[],
        waiting=rows,
        protected=protected,
        derived=computed,
        never_infer=frozenset(view.dataset.never_infer),
        lacks_rows=partly_sampled,
        lacks_values=partly_sampled,  # the rows that are left out may have other values
    )
    return TakenSample(sample, not partly_sampled, frozenset(covered), frozenset(too_long))


def _failing_values(signature: Signature, rows: Sequence[WaitingRow]) -> list[Failing]:
    """Return the distinct failing values, taking turns among their forms, commonest first.

    It returns up to one more than MAX_VALUES, so that the caller can tell that some were left out.
    """
    columns = list(dict.fromkeys(signature.columns + signature.involved))
    counts = Counter((tuple(map(row.cells.get, columns)), row.tried) for row in rows if signature.id in row.open)
    strata = defaultdict(list)
    for (values, tried), count in counts.most_common():
        strata[stratum_of(values[0])].append(Failing(dict(zip(columns, values, strict=True)), count, tried))
    in_turns = filter(None, chain.from_iterable(zip_longest(*strata.values())))
    return list(islice(in_turns, MAX_VALUES + 1))


def narrow_to_field(view: DatasetView, signature: Signature) -> Signature:
    """If the rule checks one field of a struct, return a signature that flags that field and not the whole struct."""
    rule = next((rule for rule in view.checks.rules if rule.signature_id == signature.id), None)
    named = [sql.replace("`", "") for sql in rule.column_sql] if rule else []
    if len(named) != 1 or named[0] not in view.cells.fields:
        return signature
    field = named[0]
    column = view.cells.fields[field][0]
    if column in (*view.dataset.sensitive_columns, *view.dataset.key, *dict(transforms(view))):
        return signature
    read = tuple(field if name == column else name for name in signature.read)
    return replace(signature, columns=(field,), read=read, involved=(field, *signature.involved))


def take_sample(current: Pass, wanted: Sequence[Signature]) -> TakenSample:
    """Sample the rows that violate the wanted signatures, with some good rows and all that people have taught."""
    view = current.view
    columns = [name for name in view.types if name != INGESTED_AT]
    columns += [name for name in view.cells.fields if any(name in signature.columns for signature in wanted)]
    taken = _sample_queue(current, wanted, columns, WAITING_CELLS)
    failing: dict[str, list[Failing]] = {}
    for signature in wanted:
        if values := _failing_values(signature, taken.sample.waiting):
            failing[signature.id] = values
    lacks_values = taken.sample.lacks_values | {name for name, values in failing.items() if len(values) > MAX_VALUES}
    max_good = max(GOOD_CELLS // len(columns), MIN_GOOD_ROWS)
    good = []
    if any(view.checks.signatures[name].is_inferable for name in failing):
        texts = voters(view).select(_cells_array([target_text(view, name) for name in columns]))
        good = [_cells_by_name(columns, row[0]) for row in texts.limit(max_good).collect()]
    teaching = teaching_of(view, view.checks.signatures)
    sample = replace(taken.sample, failing=failing, good=good, lacks_values=lacks_values, teaching=teaching)
    sample = with_kept_evidence(sample, last_learnt(view))
    return replace(taken, sample=sample, is_whole=taken.is_whole and len(good) < max_good)


def free_last_sample(current: Pass) -> None:
    """Free the sample of the stage before, if it was large. The judgement's caches hold it in a reference cycle."""
    if current.opened.handled > MANY_ROWS:
        gc.collect()


def take_peers(
    current: Pass,
    wanted: Sequence[Signature],
    columns: Sequence[str],
    related: Collection[str],
    answered: Sequence[TextRow],
) -> Sample:
    """Take a second sample of a large table, with more rows and fewer columns.

    Its good rows are those that share a value, in a `related` column, with a quarantined row or an answered one.
    """
    sample = _sample_queue(current, wanted, columns, ASKING_CELLS).sample
    shared_cells = [(name, row.cells[name]) for row in sample.waiting if row.open for name in related]
    shared_cells += [(name, cells.get(name)) for cells in answered for name in related]
    asked = {(name, value) for name, value in shared_cells if value}
    if not asked:
        return replace(sample, good=[])
    peers = _good_rows_sharing(current.view, columns, asked).limit(PEER_CELLS // len(columns)).toArrow()
    return replace(sample, good=[_cells_by_name(columns, values) for values in peers["cells"].to_pylist()])


def _good_rows_sharing(view: DatasetView, columns: Sequence[str], asked: Collection[tuple[str, str]]) -> DataFrame:
    """Select `key`, `cells` and `turn` of a few good rows for each asked column and value, such as `sku` "TEA-010".

    Each good row is split into pairs of a column's `number` and its `value`. The asked pairs are broadcast, so
    that the others are dropped before the shuffle. `turn` numbers the rows of a pair in random order. Sorting by it
    puts every value's first row before any value's second, so that a limit treats all values alike.
    """
    data = pa.table({"number": [columns.index(name) for name, _ in asked], "value": [value for _, value in asked]})
    pairs_sql = ", ".join(f"({index}L, cells[{index}])" for index in sorted(set(data["number"].to_pylist())))
    rows = voters(view).select(
        view.target.key_text().alias("key"), _cells_array([target_text(view, name) for name in columns])
    )
    pairs = rows.selectExpr(
        "key", "cells", f"inline(CAST(array({pairs_sql}) AS array<struct<number:long,value:string>>))"
    )
    pairs = pairs.join(F.broadcast(view.session().createDataFrame(data)), ["number", "value"], "left_semi")
    turn = F.row_number().over(Window.partitionBy("number", "value").orderBy(F.xxhash64("key")))
    kept = pairs.withColumn("turn", turn).where(F.col("turn") <= PEERS_PER_VALUE)
    return kept.groupBy("key", "cells").agg(F.min("turn").alias("turn")).orderBy("turn", "key")
