"""Proposes fixes from what people taught and from the data itself, and suggests values for what is left."""

from collections.abc import Sequence
from functools import partial

from dqx_heal.healing.pass_records import Closed, Proposed
from dqx_heal.healing.passes import IDLE, Pass, current_pass
from dqx_heal.healing.propose.kept_evidence import keep_evidence
from dqx_heal.healing.propose.model_calls import ModelCall
from dqx_heal.healing.propose.row_patches import write_row_patches
from dqx_heal.healing.propose.sampling import TakenSample, narrow_to_field, take_peers, take_sample
from dqx_heal.healing.propose.trial import parents_near, violations_of
from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Writer
from dqx_heal.judgement.probes import Findings, Probing
from dqx_heal.judgement.sample import MAX_CELL, Sample
from dqx_heal.judgement.vetoes import Vetoes
from dqx_heal.judgement.witnesses.foreign_keys import judge_foreign_key, without_vetoed_values
from dqx_heal.judgement.witnesses.peer_polls import PeerPolls
from dqx_heal.model.fix import VOTED, Diagnosis, Fix
from dqx_heal.model.reasons.format_evidence import UnusualForeignKey
from dqx_heal.model.reasons.reason import NoReason
from dqx_heal.model.reasons.value_evidence import CellTooLong, ModelsFixMergedBefore
from dqx_heal.model.stage_report import Report, proposals_report
from dqx_heal.model.violation import Signature


def probe_results(view: DatasetView, writer: Writer) -> Report:
    current = current_pass(view, writer, after="playbook_results")
    if current is None:
        return IDLE
    rules = [view.checks.signatures[name] for name in current.opened.violations if name in view.checks.signatures]
    rules_to_probe = [
        narrow_to_field(view, rule) for rule in rules if rule.is_inferable or rule.function == "foreign_key"
    ]
    if rules_to_probe and (view.project.probes.enabled or _has_decisions_or_feedback(view)):
        proposed = _run_probes(current, writer, take_sample(current, rules_to_probe))
    else:
        still_open = [rule.id for rule in rules if rule.is_inferable]
        proposed = Proposed(**writer.note_header(current.number), stage="probe", still_open=still_open)
    writer.note(proposed)
    min_confidence = view.project.gate.min_confidence
    unsupported = [
        fix.signature for fix in proposed.fixes if fix.evidence == NoReason() or fix.confidence < min_confidence
    ]
    report = proposals_report(
        proposed.fixes, proposed.diagnoses, view.dataset.sensitive_columns, current.opened.misplaced
    )
    return report.expect("fixes_have_evidence", not unsupported, f"too little evidence for {unsupported}")


def _has_decisions_or_feedback(view: DatasetView) -> bool:
    return bool(view.tables.inbox.state().total or view.tables.feedback.in_force())


def _run_probes(current: Pass, writer: Writer, taken: TakenSample) -> Proposed:
    view = current.view
    sample = taken.sample
    infers = view.project.probes.enabled  # if not, only what people have taught is used
    trial = partial(violations_of, view)
    probing = Probing(sample, view.project.gate.min_confidence, _remembered_fixes(view), infers)
    probing.search(trial)
    polls = _prepare_peer_polls(current, taken, probing)
    probing.ask_peers(polls)
    findings = probing.conclude(trial)
    if infers:
        _judge_foreign_keys(view, sample, findings)
    keep_evidence(current, writer, sample, findings.fixes, probing.all_lessons.judged_by_rows)
    too_long = [Diagnosis(signature=name, reason=CellTooLong(limit=MAX_CELL)) for name in sorted(taken.too_long)]
    unfinished = _unfinished_signatures(taken, polls.sample, findings.fixes)
    return Proposed(
        **writer.note_header(current.number),
        stage="probe",
        fixes=findings.fixes,
        diagnoses=[*findings.diagnoses, *too_long],
        has_patches=write_row_patches(view, writer, "probe", findings.row_fixes, findings.suggestions),
        still_open=list(findings.unmended),
        unfinished=sorted(unfinished),
    )


def _unfinished_signatures(taken: TakenSample, peer_sample: Sample, fixes: Sequence[Fix]) -> set[str]:
    """Return the signatures that got a fix from a sample which left something out, so another pass may fix more.

    A transform reaches every row that has a sampled value, so it misses only values that were left out. A tabled fix
    reaches only the sampled rows: for a vote, those of the peers' sample. `taken.covered` has the signatures that an
    earlier stage of this pass has a fix for.
    """
    sample = taken.sample
    by_value = {*taken.covered, *(fix.signature for fix in fixes if not fix.tabled)}
    by_vote = {fix.signature for fix in fixes if fix.method in VOTED}
    by_row = {fix.signature for fix in fixes if fix.tabled and fix.method not in VOTED}
    return (by_value & sample.lacks_values) | (by_vote & peer_sample.lacks_rows) | (by_row & sample.lacks_rows)


def _prepare_peer_polls(current: Pass, taken: TakenSample, probing: Probing) -> PeerPolls:
    """Set up the peers' votes. If the sample is not the whole table, fetch more peers first.

    The sample shows which columns go together, such as `sku` and `category`. Peers are fetched by those columns.
    """
    view = current.view
    dependencies = view.dataset.dependencies
    determinants = {  # for each column, those that the project file says determine it
        column: [name for each in dependencies if column in each.columns for name in each.determinant]
        for dependency in dependencies
        for column in dependency.columns
    }
    polls = PeerPolls(taken.sample, view.project.probes, determinants)
    unfixed_rules = [] if taken.is_whole else [taken.sample.signatures[name] for name in probing.unmended]
    related = {rule.id: [name for column in rule.columns for name in polls.related(column)] for rule in unfixed_rules}
    rules_with_peers = [rule for rule in unfixed_rules if related[rule.id]]
    if not rules_with_peers:
        return polls
    peer_columns = list(dict.fromkeys(name for names in related.values() for name in names))
    columns = _columns_to_fetch(peer_columns, unfixed_rules, probing)
    answered_rows = [answer.after for answer in taken.sample.teaching.answers]
    peer_sample = take_peers(current, rules_with_peers, columns, peer_columns, answered_rows)
    return PeerPolls(peer_sample, view.project.probes, determinants)


def _columns_to_fetch(peer_columns: Sequence[str], rules: Sequence[Signature], probing: Probing) -> list[str]:
    """Return the few columns that the peers' sample needs, so that it has room for more rows."""
    read_by_rules = [name for rule in rules for name in (*rule.columns, *rule.involved)]
    changed_by_fixes = [name for fix in probing.fixes for name in fix.columns]
    return list(
        dict.fromkeys([*peer_columns, *read_by_rules, *changed_by_fixes, *probing.all_lessons.possible_origins])
    )


def _judge_foreign_keys(view: DatasetView, sample: Sample, findings: Findings) -> None:
    """Add to `findings`, for each failing foreign key, a fix that makes its values match, or why there is none."""
    vetoes = Vetoes(sample)
    for name, failing in sample.failing.items():
        rule = sample.signatures[name]
        if rule.function != "foreign_key":
            continue
        if rule.arguments.get("negate") or len(rule.columns) != len(rule.arguments["ref_columns"]):
            findings.diagnoses.append(Diagnosis(signature=name, reason=UnusualForeignKey()))
            continue
        parents = parents_near(view, rule, failing)
        outcome = judge_foreign_key(rule, failing, parents, view.project.probes.foreign_key_match)
        if isinstance(outcome, Fix):
            outcome = without_vetoed_values(outcome, failing, vetoes)
        if isinstance(outcome, Fix):
            findings.fixes.insert(0, outcome)  # it takes precedence over the probes' fixes
        else:
            findings.diagnoses.append(outcome)


def _remembered_fixes(view: DatasetView) -> list[Fix]:
    """Return the model's fixes that merged in earlier passes. They are judged again, like any other candidate."""
    journal = view.tables.journal
    if journal.latest(ModelCall) is None:
        return []
    merged = {name for closed in journal.all(Closed) if closed.mode == "apply" for name in closed.merged_by_fix}
    proposed = [fix for note in journal.all(Proposed) for fix in note.fixes]
    fixes = {fix.id: fix for fix in proposed if fix.source == "model" and fix.id in merged}
    unscoped = {"only_values": None, "forms": None, "except_rows": (), "other_cells": None, "tabled": False}
    return [
        fix.replace(source="memory", confidence=1, evidence=ModelsFixMergedBefore(), **unscoped)
        for fix in fixes.values()
    ]
