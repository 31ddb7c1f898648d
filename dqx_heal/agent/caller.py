"""Puts questions to the model within one run's budget of calls, and records each exchange."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import TYPE_CHECKING, Any

from dqx_heal.agent.exchange import ControlResult, Exchange
from dqx_heal.agent.prompt import PROMPT_ID
from dqx_heal.agent.question import ModelQuestion
from dqx_heal.agent.reply import Reply, read_reply
from dqx_heal.model.reasons.model_answers import CallBudgetSpent, InvalidReply, QuestionTooLong, ReplyCutOff
from dqx_heal.model.reasons.reason import FreeText, Reason
from dqx_heal.model.steps import apply_steps
from dqx_heal.settings.agent_settings import Agent

if TYPE_CHECKING:
    from dqx_heal.agent.client import Endpoint

MAX_STORED_REPLY = 50_000  # characters


def exchanges_with(model: str, exchanges: Sequence[Exchange]) -> list[Exchange]:
    """Return the exchanges that still count: those with this model, under the present prompt."""
    return [exchange for exchange in exchanges if (exchange.model, exchange.prompt_id) == (model, PROMPT_ID)]


class Caller:
    """Makes the calls of one run.

    `exchanges` has the earlier exchanges with this model, and gains the new ones, which also go to `save`.
    `borrow_bank` returns the model's answers to the exam's bank, if it has given them for another dataset.
    A *key* here is an `AskedValue.key`, which identifies a value that was asked about.
    """

    def __init__(
        self,
        settings: Agent,
        run_id: str,
        earlier: Sequence[Exchange],
        save: Callable[[list[Exchange]], None],
        borrow_bank: Callable[[], list[Exchange]] = lambda: [],
    ) -> None:
        self.settings = settings
        self.run_id = run_id
        self.exchanges = exchanges_with(settings.model, earlier)
        self.new_exchanges: list[Exchange] = []  # of this pass; `in_this_run` has the run's earlier passes too
        self._save = save
        self._borrow_bank = borrow_bank

    @cached_property
    def _endpoint(self) -> "Endpoint":
        from dqx_heal.agent.client import Endpoint  # importing the OpenAI client takes a while

        return Endpoint(self.settings)

    def borrow_bank(self) -> None:
        """Reuse the model's answers to the built-in exam from another dataset, unless this one has its own."""
        if not any(exchange.purpose == "bank" for exchange in self.exchanges):
            self.exchanges += self._borrow_bank()

    def in_this_run(self) -> list[Exchange]:
        return [exchange for exchange in self.exchanges if exchange.run_id == self.run_id]

    def calls_left(self) -> int:
        return max(self.settings.max_calls - len(self.in_this_run()), 0)

    def failures_in_this_run(self) -> dict[str, Exchange]:
        """Return the failed exchange of each value whose latest question in this run got no answer, by its key.

        A page that was split does not count, because its halves are asked next.
        """
        latest = {key: exchange for exchange in self.in_this_run() for key in exchange.asked}
        return {key: exchange for key, exchange in latest.items() if exchange.failure and not _needs_split(exchange)}

    def reason_to_wait(self, keys: Sequence[str]) -> Reason | None:
        """Return the outage or spent budget that left the values with these keys unanswered, or None if neither did."""
        failures = self.failures_in_this_run()
        outages = [failures[key].failure for key in keys if key in failures and failures[key].is_outage]
        if outages:
            return outages[0]
        return CallBudgetSpent() if not self.calls_left() and any(key not in failures for key in keys) else None

    def ask(self, questions: Sequence[ModelQuestion]) -> None:
        """Ask as many of the questions as the budget allows, in order. A page that is too long is asked in halves."""
        waiting = list(questions)
        while waiting and self.calls_left():
            batch = waiting[: min(self.calls_left(), 2 * self.settings.concurrency)]  # a kill loses one batch at most
            exchanges = self._ask_at_once(batch)
            if any(isinstance(exchange.failure, QuestionTooLong) for exchange in exchanges):
                self._endpoint.reserve_fewer_tokens()
            waiting = waiting[len(batch) :]
            too_long = [page for page, exchange in zip(batch, exchanges, strict=True) if _needs_split(exchange)]
            if too_long:
                size = (min(len(page.values) for page in too_long) + 1) // 2  # pages not yet asked are cut too
                waiting = [part for page in [*too_long, *waiting] for part in page.split(size)]

    def _ask_at_once(self, questions: Sequence[ModelQuestion]) -> list[Exchange]:
        endpoint = self._endpoint
        with ThreadPoolExecutor(self.settings.concurrency) as pool:
            exchanges = list(pool.map(lambda question: self._exchange(endpoint, question), questions))
        self._save(exchanges)
        self.exchanges += exchanges
        self.new_exchanges += exchanges
        return exchanges

    def _exchange(self, endpoint: "Endpoint", question: ModelQuestion) -> Exchange:
        prompt = question.render()
        completion = endpoint.ask(prompt, len(question.values))
        outcome = {"failure": completion.failure} if completion.failure else _read_outcome(completion.text, question)
        return Exchange(
            model=self.settings.model,
            run_id=self.run_id,
            prompt_id=PROMPT_ID,
            purpose=question.purpose,
            signature=question.signature,
            column=question.columns[0],
            rule_fingerprint=question.rule_fingerprint,
            exam_size=question.exam_size,
            is_examinable=question.is_examinable,
            asked=tuple(value.key for value in question.values),
            prompt=prompt,
            reply=completion.text[-MAX_STORED_REPLY:],
            tokens=completion.tokens,
            **outcome,
        )


def _needs_split(exchange: Exchange) -> bool:
    return isinstance(exchange.failure, QuestionTooLong | ReplyCutOff) and len(exchange.asked) > 1


def _read_outcome(text: str, question: ModelQuestion) -> dict[str, Any]:
    """Return the `Exchange` fields that the reply gives: `failure`, `controls`, or `answers`, `steps` and `remark`."""
    hidden = question.context.get("shapes_only", ())
    may_quote = tuple(name for name in question.table_columns if name not in hidden)
    try:
        reply = read_reply(text, question)
    except ValueError as error:
        cause = ascii(str(error)[:200])[1:-1]  # escaped so that it can be stored, without the quotes
        return {"failure": InvalidReply(detail=FreeText(text=cause, may_quote=may_quote))}
    if question.purpose != "values":
        return {"controls": _control_results(reply, question)}
    remark = FreeText(text=reply.remark, may_quote=may_quote) if reply.remark else None
    return {"answers": reply.answers, "steps": reply.steps, "remark": remark}


def _control_results(reply: Reply, question: ModelQuestion) -> list[ControlResult]:
    column = question.columns[0]
    results = []
    for value, answer in zip(question.values, reply.answers, strict=True):
        assert value.control
        given = answer.replacement
        if answer.verdict == "steps":
            given = apply_steps(reply.steps, {column: value.text})[column]
        results.append(
            ControlResult(
                key=value.key,
                asked=value.text,
                truth=value.control.truth,
                should_leave=value.control.should_leave,
                answered=answer.verdict != "skipped",
                given=None if given == value.text else given,
                confidence=answer.confidence,
            )
        )
    return results
