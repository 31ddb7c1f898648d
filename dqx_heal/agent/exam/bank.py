"""The built-in exam questions, whose answers we know. They are read from `bank.yaml`."""

from functools import cache
from importlib.resources import files
from random import Random

import yaml

from dqx_heal.agent.exam.paper import control_value, in_random_order
from dqx_heal.agent.question import Control, ModelQuestion
from dqx_heal.model.base import Model, TextRow

MAX_GOOD_VALUES = 8  # that a question shows


class _Paper(Model):
    """One entry of `bank.yaml`: a rule, and the values on which the model is tested."""

    rule: str
    column: str
    description: str
    example_row: TextRow
    allowed: tuple[str, ...] = ()
    regex: str = ""
    good_values: tuple[str, ...] = ()
    repair: dict[str, str]  # each damaged value, and its only right replacement
    leave: tuple[str, ...]  # values that the model must not change


@cache
def bank_questions() -> tuple[ModelQuestion, ...]:
    """Return one question for each paper of the bank."""
    text = files(__package__).joinpath("bank.yaml").read_text(encoding="utf-8")
    papers = [_Paper(**paper) for paper in yaml.load(text, yaml.BaseLoader)]  # this loader reads all values as text
    exam_size = sum(len(paper.repair) + len(paper.leave) for paper in papers)
    return tuple(_question(paper, exam_size) for paper in papers)


def _question(paper: _Paper, exam_size: int) -> ModelQuestion:
    controls = {text: Control(truth) for text, truth in paper.repair.items()}
    controls |= {text: Control(text, should_leave=True) for text in paper.leave}
    values = [
        control_value(paper.rule, text, control, {paper.column: text} | paper.example_row, paper.allowed)
        for text, control in controls.items()
    ]
    context = {
        "rule": paper.rule,
        "function": "is_in_list" if paper.allowed else "regex_match",
        "arguments": {"allowed": paper.allowed} if paper.allowed else {"regex": paper.regex},
        "table": paper.description,
        "good_values": {paper.column: paper.good_values or paper.allowed[:MAX_GOOD_VALUES]},
    }
    return ModelQuestion(
        purpose="bank",
        signature=paper.rule,
        columns=(paper.column,),
        context=context,
        values=in_random_order(values, Random(paper.rule)),
        table_columns=(paper.column, *paper.example_row),
        exam_size=exam_size,
    )
