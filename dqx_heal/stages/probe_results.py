"""Proposes fixes from the data itself, for the violations that the playbook left."""

from collections.abc import Iterator, Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from dqx_heal.fixes.evidence import CONVINCING, cleared, licensed, weigh
from dqx_heal.fixes.samples import MAX_VALUES, Rows, Sample, failing_values
from dqx_heal.fixes.trial import Candidate, Outcome, try_fixes
from dqx_heal.healing.pass_records import Closed, Proposed
from dqx_heal.healing.passes import IDLE, Pass, current_pass
from dqx_heal.healing.peer_votes import plan_votes, vote
from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Writer
from dqx_heal.lakehouse.tables import Table
from dqx_heal.lakehouse.target import INGESTED_AT
from dqx_heal.model.fix import Diagnosis, Fix
from dqx_heal.model.stage_report import Report, proposals_report
from dqx_heal.probes.candidates import nearest_values, searched, shifted
from dqx_heal.probes.choice import choose
from dqx_heal.probes.foreign_key import probe_foreign_key

Tried = list[tuple[Fix, Sequence[Outcome]]]


def probe_results(view: DatasetView, writer: Writer) -> Report:
    current = current_pass(view, writer, after=1)
    if current is None:
        return IDLE
    known = [view.checks.signatures[name] for name in current.opened.violations if name in view.checks.signatures]
    inferable = [signature.id for signature in known if signature.is_inferable]
    proposed = Proposed(**writer.stamp(current.number), stage="probe", still_open=inferable)
    wanted = [s for s in known if s.is_inferable or s.function == "foreign_key"]
    if view.project.probes.enabled and wanted:
        open_rows = current.open_rows([signature.id for signature in wanted])
        proposed = _probe(current, writer, open_rows, list(failing_values(open_rows, wanted).values()))
    writer.note(proposed)
    unsupported = [fix.signature for fix in proposed.fixes if not fix.evidence or fix.confidence < CONVINCING]
    report = proposals_report(proposed.fixes, proposed.diagnoses)
    return report.expect("fixes_have_evidence", not unsupported, f"too little evidence for {unsupported}")


def _probe(current: Pass, writer: Writer, open_rows: DataFrame, samples: list[Sample]) -> Proposed:
    view = current.view
    found = [_foreign_key(view, sample) for sample in samples if sample.signature.function == "foreign_key"]
    samples = [sample for sample in samples if sample.signature.is_inferable]
    left: list[Sample] = []
    voted: list[Fix] = []
    if samples:
        rows = current.sample_rows([sample.signature.id for sample in samples])
        for sample, tried in zip(samples, _try_candidates(view, samples, rows), strict=True):
            fixes, diagnosis = choose(sample, [pair for pair in tried if pair[0].source == "probe"], rows)
            fixes += _remembered(sample, tried, rows)
            found += [*fixes, *filter(None, [diagnosis])]
            left += [] if _covers(sample, fixes, tried, rows) else [sample]
        voted = _ask_peers(view, writer, open_rows, left, rows)
    # A value's own content goes before its peers, and they go before a guess at a typo.
    ordered = sorted([f for f in found if isinstance(f, Fix)] + voted, key=lambda f: (f.method == "nearest", f.tabled))
    return Proposed(
        **writer.stamp(current.number),
        stage="probe",
        fixes=ordered,
        diagnoses=[diagnosis for diagnosis in found if isinstance(diagnosis, Diagnosis)],
        has_patches=bool(voted),
        still_open=[sample.signature.id for sample in left],
    )


def _foreign_key(view: DatasetView, sample: Sample) -> Fix | Diagnosis:
    arguments = sample.signature.arguments
    name = arguments.get("ref_df_name")
    reference = (
        view.checks.reference(name)
        if name
        else view.session().table(Table(arguments["ref_table"], view.session).sql_name)
    )
    return probe_foreign_key(sample, reference, view.project.probes.foreign_key_match)


def _protected(view: DatasetView) -> set[str]:
    """Columns whose value no other row or value can supply."""
    return {*view.dataset.key, view.dataset.sequence_by or INGESTED_AT, INGESTED_AT}


def _try_candidates(view: DatasetView, samples: list[Sample], rows: Rows) -> list[Tried]:
    memory = list(_merged_model_fixes(view))
    candidates: list[Candidate] = []
    for sample in samples:
        signature, protected = sample.signature, _protected(view)
        candidates += [
            *searched(sample, rows),
            *shifted(sample, rows, protected),
            *nearest_values(sample, rows, protected),
        ]
        own = [fix for fix in memory if (fix.signature, fix.rule_fingerprint) == (signature.id, signature.fingerprint)]
        candidates += [
            (licensed(fix, sample, rows), sample.failing)
            for fix in own[-3:]
            if set(fix.columns) <= set(signature.involved)
        ]
    outcomes = try_fixes(view.session(), view.checks, candidates)
    tried = [(fix, found) for (fix, _), found in zip(candidates, outcomes, strict=True)]
    return [[pair for pair in tried if pair[0].signature == sample.signature.id] for sample in samples]


def _merged_model_fixes(view: DatasetView) -> Iterator[Fix]:
    journal = view.tables.journal
    merged = {name for closed in journal.all(Closed) if closed.mode == "apply" for name in closed.merged_by_fix}
    fixes = (
        {fix.id: fix for note in journal.all(Proposed) for fix in note.fixes if fix.source == "model"} if merged else {}
    )
    evidence = "a model's fix that merged before"
    yield from (
        fix.but(source="memory", evidence=evidence, confidence=1) for name, fix in fixes.items() if name in merged
    )


def _remembered(sample: Sample, tried: Tried, rows: Rows) -> list[Fix]:
    weighed = [
        weigh(f, sample, found, rows) for f, found in tried if f.source == "memory" and cleared(f, sample, found, rows)
    ]
    return [fix for fix in weighed if fix.confidence >= CONVINCING]


def _covers(sample: Sample, fixes: list[Fix], tried: Tried, rows: Rows) -> bool:
    """Whether the sample is the whole signature, and every value is mended from its own content."""
    chosen = {fix.id for fix in fixes if fix.method != "nearest" and fix.only_values is None}
    mended = {
        id(o.failing)
        for f, found in tried
        if f.id in chosen
        for o in cleared(f, sample, found, rows)
        if not o.failing.tried
    }
    return not sample.signature.contextual and len(mended) == len(sample.failing) < MAX_VALUES


def _ask_peers(view: DatasetView, writer: Writer, open_rows: DataFrame, samples: list[Sample], rows: Rows) -> list[Fix]:
    plan = plan_votes(view, [sample.signature for sample in samples], rows, _protected(view))
    if not plan:
        return []
    writer.fence()
    patches = view.tables.patches["probe"]
    patches.write(vote(view, open_rows, plan))
    weakest = F.min(F.struct("change.confidence", "change.evidence"))
    found = dict(patches.read().groupBy("change.fix_id").agg(weakest).collect())  # type: ignore[var-annotated]
    return [
        fix.but(confidence=found[fix.id][0], evidence=f"at the least, {found[fix.id][1]}")
        for fix, _ in plan
        if fix.id in found
    ]
