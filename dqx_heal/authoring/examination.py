"""Examines the configured model on a dataset, outside any heal, and reports the result.

The exam has two parts: the *bank* of questions that ships with dqx_heal, and questions on each rule that are made from
the dataset's good rows. A model's *standing* is its results so far.
"""

from functools import partial

from dqx_heal.agent.exam.sitting import Examiner
from dqx_heal.agent.exam.standing import Graded, Score
from dqx_heal.agent.topics import Topic
from dqx_heal.authoring.evaluation import untouched_rows
from dqx_heal.errors import PlatformError, SettingsError
from dqx_heal.healing.propose.model_history import caller_for
from dqx_heal.healing.propose.past_feedback import teaching_of
from dqx_heal.healing.propose.table_facts import table_facts
from dqx_heal.healing.propose.trial import violations_of
from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Writer
from dqx_heal.judgement.sample import Sample
from dqx_heal.lakehouse.backend.tables import Row
from dqx_heal.model.reasons.words import MASK, in_words
from dqx_heal.model.status import ESCALATED
from dqx_heal.values.missing import is_missing_marker

GOOD_ROWS = 2000  # from which the exam's questions, whose answers we know, are made


def examine_model(view: DatasetView, writer: Writer) -> Row:
    """Give the model the parts of its exam that it has not yet taken, and return the scores overall and by rule."""
    agent = view.project.agent
    if agent is None:
        raise SettingsError("No model is configured. Add an `agent` section to the project file.")
    writer.hold_lock()
    signatures = view.checks.signatures
    teaching = teaching_of(view, signatures)
    sample = Sample(signatures, {}, list(untouched_rows(view, GOOD_ROWS).values()), [], teaching=teaching)
    table = table_facts(view)
    topics = [Topic(signature, sample, table) for signature in signatures.values() if signature.is_inferable]
    # A type rule exists for every typed column, so it is examined only when a heal first needs it.
    topics = [topic for topic in topics if topic.can_be_examined and not topic.is_about_a_type]
    topics = [topic for topic in topics if view.dataset.model_may_merge(topic.signature)]

    caller = caller_for(view, writer, agent, pass_no=0)
    examiner = Examiner(caller, teaching, view.project.gate.min_confidence, partial(violations_of, view))
    examiner.examine(topics)
    standing = examiner.standing
    failures = [exchange.failure for exchange in caller.failures_in_this_run().values()]
    if failures and not standing.has_finished_bank:
        raise PlatformError(f"The exam could not be finished: {in_words(failures[0], view.dataset.sensitive_columns)}.")

    rules = sorted({*standing.rules, *(topic.signature.id for topic in topics)})
    objections = {rule: in_words(examiner.objection_for(rule), ()) for rule in rules}
    return {
        "dataset": view.name,
        "model": agent.model,
        "passed": standing.has_passed,
        "summary": standing.describe(),
        **_counts(standing.overall),
        "error_bound": standing.overall.bound.upper,
        "calls": len(caller.new_exchanges),
        "tokens": sum(exchange.tokens for exchange in caller.new_exchanges),
        "bank": _counts(standing.bank),
        "rules": [
            {"rule": rule, **_counts(standing.rules.get(rule, Score([]))), "may_merge": not why_not, "why_not": why_not}
            for rule, why_not in objections.items()
        ],
        "mistakes": [_describe_mistake(view, mistake) for mistake in standing.overall.mistakes],
    }


def count_rows_for_a_model(view: DatasetView) -> int:
    """Count the rows that wait for a person with a value that a model would be asked about. It reads them all."""
    rules = {name: signature for name, signature in view.checks.signatures.items() if signature.is_inferable}
    count = 0
    for row in view.tables.queue.read_full_rows(f"status = '{ESCALATED}'"):
        columns = [column for name in row["violations"] if name in rules for column in rules[name].columns]
        count += not all(is_missing_marker(row["original"].get(column)) for column in columns)
    return count


def _counts(score: Score) -> Row:
    return {"counted": score.counted, "wrong": len(score.mistakes)}


def _describe_mistake(view: DatasetView, mistake: Graded) -> Row:
    right = "leave it" if mistake.truth in (None, mistake.asked) else mistake.truth
    values = {"value": mistake.asked, "answered": mistake.given, "right": right}
    if mistake.source != "bank" and view.dataset.is_sensitive(mistake.column):  # it became sensitive after the exam
        values = dict.fromkeys(values, MASK)
    return {"from": mistake.source, "rule": mistake.rule, **values}
