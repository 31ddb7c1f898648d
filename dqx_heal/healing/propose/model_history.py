"""Reads and writes the journal's record of calls to the model, from which its exam result is worked out."""

from collections.abc import Sequence

from dqx_heal.agent.caller import Caller, exchanges_with
from dqx_heal.agent.exam.standing import Standing
from dqx_heal.agent.exchange import Exchange
from dqx_heal.healing.propose.model_calls import BorrowedCall, ModelCall
from dqx_heal.healing.propose.past_feedback import teaching_of
from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Writer
from dqx_heal.lakehouse.control.dataset_tables import Tables
from dqx_heal.settings.agent_settings import Agent


def kept_exchanges(view: DatasetView, model: str) -> list[Exchange]:
    journal = view.tables.journal
    return exchanges_with(model, [*journal.all(BorrowedCall), *journal.all(ModelCall)])


def standing_of(view: DatasetView) -> Standing | None:
    """Return the configured model's exam result on this dataset, or None without a model. Locally it needs no JVM."""
    agent = view.project.agent
    if agent is None:
        return None
    exchanges = kept_exchanges(view, agent.model)
    return Standing(agent.model, exchanges, teaching_of(view, signatures={}), view.project.gate.min_confidence)


def caller_for(view: DatasetView, writer: Writer, agent: Agent, pass_no: int) -> Caller:
    """Return a caller that knows the earlier exchanges, and that notes each new one in the journal."""

    def save(exchanges: Sequence[Exchange]) -> None:
        writer.note(*[ModelCall(**dict(exchange) | writer.note_header(pass_no)) for exchange in exchanges])

    def borrow_bank() -> list[Exchange]:
        return note_borrowed(writer, _bank_calls_of_other_datasets(view, agent.model))

    return Caller(agent, writer.run_id, kept_exchanges(view, agent.model), save, borrow_bank)


def note_borrowed(writer: Writer, exchanges: Sequence[Exchange]) -> list[Exchange]:
    """Note another dataset's exchanges in this one's journal. They belong to no run or pass here."""
    calls = [BorrowedCall(**dict(exchange) | {"pass_no": 0, "run_id": ""}) for exchange in exchanges]
    if calls:
        writer.note(*calls)
    return list(calls)


def _bank_calls_of_other_datasets(view: DatasetView, model: str) -> list[Exchange]:
    """Return the model's answers to the exam's fixed bank of questions, if another dataset has asked them.

    They are asked once in a project, so a model that failed on one dataset gets no second try on another.
    """
    for name in sorted(set(view.project.datasets) - {view.name}):
        calls = exchanges_with(model, Tables(view.project, name, view.session).journal.all(ModelCall))
        if bank := [call for call in calls if call.purpose == "bank" and call.controls]:
            return bank
    return []
