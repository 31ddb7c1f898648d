"""The answers that the model has already given about one rule, so that no value is paid for twice."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from dqx_heal.agent.exchange import Exchange, ModelAnswer
from dqx_heal.agent.question import AskedValue
from dqx_heal.model.violation import Signature

ANSWERS_FOR_A_FORM = 3  # this many equal verdicts stand for every value that differs from them only in its digits


@dataclass(frozen=True)
class KeptAnswer:
    answer: ModelAnswer
    exchange: Exchange


class KeptAnswers:
    """Looks up the model's answer for a value.

    Answers count only while the rule is unchanged, since another rule may call for another answer.
    """

    def __init__(self, exchanges: Sequence[Exchange], signature: Signature) -> None:
        self._is_list = bool(signature.allowed)
        self._by_key: dict[str, KeptAnswer] = {}
        for exchange in exchanges:
            if (exchange.signature, exchange.rule_fingerprint) == (signature.id, signature.fingerprint):
                self._by_key |= {answer.key: KeptAnswer(answer, exchange) for answer in exchange.answers}
        self._by_form: dict[str, list[KeptAnswer]] = defaultdict(list)
        for kept in self._by_key.values():
            self._by_form[kept.answer.form].append(kept)
        self._for_whole_form = {form: _shared_answer(answers) for form, answers in self._by_form.items()}

    def answer_for(self, value: AskedValue) -> KeptAnswer | None:
        """Return the answer for the value itself, or else the one for values that differ from it only in digits.

        For an allowed list there is no such fallback, since `A1` and `A2` are different things.
        """
        if value.key in self._by_key or self._is_list:
            return self._by_key.get(value.key)
        return self._for_whole_form.get(value.form)

    def has_change_as_sure_as(self, confidence: float) -> bool:
        """Tell whether the model has ever changed a value of this rule with at least this confidence."""
        answers = (kept.answer for kept in self._by_key.values())
        return any(answer.verdict in ("replace", "steps") and answer.confidence >= confidence for answer in answers)

    def may_settle_form(self, form: str) -> bool:
        """Tell whether a few more answers could stand for all values of this form."""
        return not self._is_list and len(self._by_form.get(form, ())) < ANSWERS_FOR_A_FORM


def _shared_answer(answers: Sequence[KeptAnswer]) -> KeptAnswer | None:
    """Return the answer that stands for a whole form: the least confident, if there are enough and they all agree.

    The same steps for `ORD 101`, `ORD 102` and `ORD 103` also answer `ORD 104`. A replacement fits only its own value.
    """
    first = answers[0]
    if len(answers) < ANSWERS_FOR_A_FORM or any(kept.answer.verdict != first.answer.verdict for kept in answers):
        return None
    if first.answer.verdict == "replace":
        return None
    if first.answer.verdict == "steps" and any(kept.exchange.steps != first.exchange.steps for kept in answers):
        return None
    return min(answers, key=lambda kept: kept.answer.confidence)
