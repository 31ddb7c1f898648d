"""Asks the model once about each signature that playbook and probes left."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from dqx_heal.agent.client import Endpoint
from dqx_heal.agent.prompt import question
from dqx_heal.agent.reply import read_reply
from dqx_heal.fixes.evidence import licensed, weigh
from dqx_heal.fixes.samples import Failing, Rows, Sample, failing_values
from dqx_heal.fixes.trial import Candidate, try_fixes
from dqx_heal.healing.pass_records import ModelCall, Proposed
from dqx_heal.healing.passes import IDLE, Pass, current_pass
from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Writer
from dqx_heal.model.base import digest
from dqx_heal.model.fix import Diagnosis, Fix
from dqx_heal.model.stage_report import Report, proposals_report
from dqx_heal.settings.project import Agent


@dataclass(frozen=True)
class Question:
    sample: Sample
    id: str  # the same failing values, rule and model get the same answer
    prompt: str


def agent_proposals(view: DatasetView, writer: Writer) -> Report:
    current = current_pass(view, writer, after=2)
    if current is None:
        return IDLE
    samples = _samples(current) if view.project.agent or writer.mode == "estimate" else []
    calls: list[ModelCall] = []
    if writer.mode == "estimate":
        found: list[Fix | Diagnosis] = [_deferred(sample, "left for the model") for sample in samples]
    elif view.project.agent is None:
        found = [
            Diagnosis(signature=name, reason="no playbook entry or probe has a fix, and no model is configured")
            for name in current.proposals[-1].still_open
        ]
    else:
        found, calls = _consult(current, writer, view.project.agent, samples) if samples else ([], [])
    fixes, diagnoses = ([f for f in found if isinstance(f, Fix)], [d for d in found if isinstance(d, Diagnosis)])
    writer.note(Proposed(**writer.stamp(current.number), stage="agent", fixes=fixes, diagnoses=diagnoses))
    deferred = [diagnosis.reason for diagnosis in diagnoses if diagnosis.deferred and writer.mode != "estimate"]
    report = proposals_report(fixes, diagnoses, calls=len(calls), tokens=sum(call.tokens for call in calls))
    report = report.expect("one_call_per_signature", len(calls) <= len(samples), "more calls than signatures")
    return report.expect("model_answered", not deferred, "; ".join(dict.fromkeys(deferred)))


def _deferred(sample: Sample, reason: str) -> Diagnosis:
    return Diagnosis(signature=sample.signature.id, reason=reason, deferred=True)


def _samples(current: Pass) -> list[Sample]:
    """Largest signature first. Empty cells are left out: no transform can fill them."""
    view, left = current.view, current.proposals[-1].still_open
    if not left:
        return []
    samples = failing_values(current.open_rows(left), [view.checks.signatures[name] for name in left]).values()
    filled = [s for s in samples if any(value.strip() for name in s.signature.columns for value in s.values(name))]
    return sorted(filled, key=lambda sample: -sum(failing.rows for failing in sample.failing))


def _consult(
    current: Pass, writer: Writer, agent: Agent, samples: list[Sample]
) -> tuple[list[Fix | Diagnosis], list[ModelCall]]:
    view = current.view
    rows = current.sample_rows([sample.signature.id for sample in samples])
    questions = _questions(view, agent, samples, rows)
    earlier = view.tables.journal.all(ModelCall)
    answers = {q.id: call for q in questions if (call := _reusable(view, writer, q, earlier))}
    budget = agent.max_calls - sum(call.run_id == writer.run_id for call in earlier)
    calls = _call(current, writer, agent, [q for q in questions if q.id not in answers][: max(budget, 0)])
    answers |= {call.question_id: call for call in calls}
    replies = [_read(view, q.sample, answers.get(q.id)) for q in questions]
    proposed = [(reply, q.sample) for reply, q in zip(replies, questions, strict=True) if isinstance(reply, Fix)]
    return [reply for reply in replies if isinstance(reply, Diagnosis)] + _measured(view, proposed, rows), calls


def _questions(view: DatasetView, agent: Agent, samples: list[Sample], rows: Rows) -> list[Question]:
    unchanged = [(Fix(signature=s.signature.id, source="model", method="none"), s.failing[:1]) for s in samples]
    tried = {name for sample in samples for failing in sample.failing for name in failing.tried}
    fixes = {fix.id: fix for note in view.tables.journal.all(Proposed) for fix in note.fixes} if tried else {}
    questions = []
    for sample, [outcome] in zip(samples, try_fixes(view.session(), view.checks, unchanged), strict=True):
        signature = sample.signature
        failed = sorted({name for failing in sample.failing for name in failing.tried if name in fixes})
        message = outcome.messages.get(signature.name) or signature.arguments.get("msg")
        prompt = question(
            sample, rows, message, [fixes[name] for name in failed][:5], view.dataset.sensitive, list(view.types)
        )
        values = sorted(repr(failing.cells) for failing in sample.failing)
        questions.append(
            Question(sample, digest([agent.model, signature.id, signature.fingerprint, values, failed]), prompt)
        )
    return questions


def _reusable(view: DatasetView, writer: Writer, asked: Question, earlier: Sequence[ModelCall]) -> ModelCall | None:
    """An answer to this very question, or this run's word that the signature needs a person or must wait."""
    for call in reversed(earlier):
        if call.signature != asked.sample.signature.id:
            continue
        answered = isinstance(_read(view, asked.sample, call), Fix)
        if call.question_id == asked.id and (answered or (call.mode == "dry-run" and not call.outage)):
            return call
        if call.run_id == writer.run_id and not answered:
            return call
    return None


def _call(current: Pass, writer: Writer, agent: Agent, questions: list[Question]) -> list[ModelCall]:
    endpoint = Endpoint(agent)
    with ThreadPoolExecutor(agent.concurrency) as pool:
        answers = list(pool.map(endpoint.ask, [q.prompt for q in questions]))
    calls = [
        ModelCall(
            **writer.stamp(current.number),
            signature=q.sample.signature.id,
            question_id=q.id,
            model=agent.model,
            prompt=q.prompt,
            reply=answer.text,
            tokens=answer.tokens,
            outage=answer.outage,
            fault=answer.fault,
        )
        for q, answer in zip(questions, answers, strict=True)
    ]
    writer.note(*calls)
    return calls


def _read(view: DatasetView, sample: Sample, call: ModelCall | None) -> Fix | Diagnosis:
    if call is None:
        return _deferred(sample, "this run's budget of model calls is spent")
    if call.outage:
        return _deferred(sample, f"the model is unavailable ({call.outage})")
    if call.fault:
        return Diagnosis(signature=sample.signature.id, reason=call.fault)
    return read_reply(call.reply, sample.signature, set(view.types))


def _measured(view: DatasetView, proposed: list[tuple[Fix, Sample]], rows: Rows) -> list[Fix | Diagnosis]:
    candidates = [_candidate(licensed(fix, sample, rows), sample, rows) for fix, sample in proposed]
    found: list[Fix | Diagnosis] = []
    for (fix, _), (_, sample), outcomes in zip(
        candidates, proposed, try_fixes(view.session(), view.checks, candidates), strict=True
    ):
        changed = [outcome for outcome in outcomes if outcome.after is not None]
        reason = "the model's fix changes nothing here, or would destroy or invent information"
        if changed and all(fix.id in outcome.failing.tried for outcome in changed):
            reason = "the model repeated a fix that had failed"
        elif changed:
            found.append(weigh(fix, sample, outcomes, rows))
        found.append(Diagnosis(signature=fix.signature, reason=reason, rivals=(fix,)))
    return found


def _candidate(fix: Fix, sample: Sample, rows: Rows) -> Candidate:
    """A fix that moves values needs whole rows."""
    if set(fix.columns) <= set(sample.signature.involved):
        return fix, sample.failing
    return fix, [Failing(row, 1) for row, violations in rows.queued if fix.signature in violations][:100]
