"""Asks the model about the violations that the playbook and the probes left, and sets it its exam when needed.

A *topic* is one rule with the values that fail it. The model's *standing* is its exam results so far.
"""

from collections.abc import Sequence
from functools import partial

from dqx_heal.agent.consultation import consult
from dqx_heal.agent.rule_proposals import Proposals
from dqx_heal.agent.topics import TableFacts, Topic
from dqx_heal.healing.pass_records import Proposed
from dqx_heal.healing.passes import IDLE, Pass, current_pass
from dqx_heal.healing.propose.kept_evidence import keep_evidence
from dqx_heal.healing.propose.model_history import caller_for
from dqx_heal.healing.propose.row_patches import write_row_patches
from dqx_heal.healing.propose.sampling import free_last_sample, take_sample
from dqx_heal.healing.propose.table_facts import table_facts
from dqx_heal.healing.propose.trial import violations_of
from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Writer
from dqx_heal.judgement.confirmed import released_fixes, tabled_fixes
from dqx_heal.judgement.sample import Sample
from dqx_heal.model.fix import Diagnosis, RowFix
from dqx_heal.model.reasons.model_answers import LeftForModel
from dqx_heal.model.reasons.row_status import NoModel
from dqx_heal.model.reasons.words import in_words
from dqx_heal.model.stage_report import Report, proposals_report
from dqx_heal.settings.agent_settings import Agent


def agent_proposals(view: DatasetView, writer: Writer) -> Report:
    current = current_pass(view, writer, after="probe_results")
    if current is None:
        return IDLE
    free_last_sample(current)
    still_open = current.proposals[-1].still_open  # the signatures that the probes left
    agent = view.project.agent
    is_estimate = writer.mode == "estimate"  # it asks nothing, but counts what a model would be asked, even without one
    if not still_open or not (agent or is_estimate):
        return _record_proposals(current, writer, Proposals(diagnoses=_diagnose_without_a_model(current, still_open)))
    sample = take_sample(current, [view.checks.signatures[name] for name in still_open]).sample
    topics = _find_topics(view, sample, table_facts(view))
    if agent and topics and not is_estimate:
        return _ask_the_model(current, writer, agent, sample, topics)
    deferred = [Diagnosis(signature=topic.signature.id, reason=LeftForModel(), deferred=True) for topic in topics]
    return _record_proposals(current, writer, Proposals(diagnoses=deferred))


def _diagnose_without_a_model(current: Pass, still_open: Sequence[str]) -> list[Diagnosis]:
    explained = {diagnosis.signature for diagnosis in current.diagnoses} | {fix.signature for fix in current.fixes}
    return [Diagnosis(signature=name, reason=NoModel()) for name in still_open if name not in explained]


def _find_topics(view: DatasetView, sample: Sample, table: TableFacts) -> list[Topic]:
    """Return the rules that have values to ask about, those with most rows first."""
    notes = view.tables.journal.all(Proposed) if any(row.tried for row in sample.waiting) else ()
    earlier_fixes = {fix.id: fix for note in notes for fix in note.fixes}
    topics = [Topic(sample.signatures[name], sample, table, earlier_fixes) for name in sorted(sample.failing)]
    worth_asking = [topic for topic in topics if topic.values]
    return sorted(worth_asking, key=lambda topic: -sum(len(value.rows) for value in topic.values))


def _ask_the_model(current: Pass, writer: Writer, agent: Agent, sample: Sample, topics: list[Topic]) -> Report:
    view = current.view
    caller = caller_for(view, writer, agent, current.number)
    trial = partial(violations_of, view)
    min_confidence = view.project.gate.min_confidence
    proposals, standing = consult(sample, topics, caller, trial, min_confidence, view.dataset.model_may_merge)
    proposals.fixes += tabled_fixes(proposals.row_fixes)
    keep_evidence(current, writer, sample, proposals.fixes)
    # The model's suggestions merge too, if they belong to a group that a person has released.
    released = released_fixes(sample, proposals.suggestions, min_confidence)
    proposals.fixes += tabled_fixes(released)
    # `lacks_values` has the signatures with more values than were sampled. If one got a fix, another pass may fix more.
    unfinished = sorted({fix.signature for fix in proposals.fixes} & sample.lacks_values)
    report = _record_proposals(current, writer, proposals, unfinished, [*proposals.row_fixes, *released])
    calls = caller.new_exchanges
    report.summary += f". {standing.describe()}"
    report.counts |= {
        "calls": len(calls),
        "calls for the exam": sum(call.purpose != "values" for call in calls),
        "tokens": sum(call.tokens for call in calls),
        "exam error bound": standing.overall.bound.upper,
    }
    deferral_reasons = [
        in_words(each.reason, view.dataset.sensitive_columns) for each in proposals.diagnoses if each.deferred
    ]
    report = report.expect("model_answered", not deferral_reasons, "; ".join(dict.fromkeys(deferral_reasons)))
    has_failed = standing.has_finished_bank and not standing.has_passed  # the bank is the exam's fixed questions
    report = report.expect("model_passed_exam", not has_failed, standing.describe())
    return report.expect("calls_within_budget", len(caller.in_this_run()) <= agent.max_calls, "too many calls")


def _record_proposals(
    current: Pass,
    writer: Writer,
    proposals: Proposals,
    unfinished: Sequence[str] = (),
    row_fixes: Sequence[RowFix] = (),
) -> Report:
    view = current.view
    has_patches = write_row_patches(view, writer, "agent", row_fixes, proposals.suggestions)
    writer.note(
        Proposed(
            **writer.note_header(current.number),
            stage="agent",
            fixes=proposals.fixes,
            diagnoses=proposals.diagnoses,
            has_patches=has_patches,
            unfinished=unfinished,
        )
    )
    counts = {"suggestions": len(proposals.suggestions), "calls": 0, "tokens": 0}
    return proposals_report(
        proposals.fixes, proposals.diagnoses, view.dataset.sensitive_columns, current.opened.misplaced, **counts
    )
