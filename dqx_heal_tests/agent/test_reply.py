"""What is read from the text of a reply."""

import json

import pytest

from dqx_heal.agent.prompt import reply_schema
from dqx_heal.agent.question import AskedValue, ModelQuestion
from dqx_heal.agent.reply import read_reply
from dqx_heal.healing.propose.model_calls import ModelCall
from dqx_heal.model.steps import Pad

VALUES = [AskedValue("first", "a"), AskedValue("second", "b")]
QUESTION = ModelQuestion("values", "rule", ("code",), {}, VALUES, table_columns=("code", "country"))
REPLY = '{"answers": [{"id": 2, "verdict": "replace", "value": "c", "confidence": 0.9}]}'


@pytest.mark.parametrize(
    "text",
    [
        REPLY,
        f"Here it is:\n```json\n{REPLY}\n```",
        f'<think>is it {{"a": 1}}?\nno</think>\n{REPLY}',
        f'is it {{"a": 1}}?\nno</think>\n{REPLY}',
        f'{{"reason": "a cell says </think>", {REPLY[1:]}',
    ],
)
def test_the_reply_is_found_whatever_surrounds_it(text):
    answers = read_reply(text, QUESTION).answers
    assert [(answer.key, answer.replacement) for answer in answers] == [("first", None), ("second", "c")]


@pytest.mark.parametrize("arguments", [{"arguments": '{"width": 5}'}, {"arguments": {"width": 5}}, {"width": 5}])
def test_a_steps_arguments_may_be_a_string_an_object_or_fields(arguments):
    reply = read_reply(json.dumps({"steps": [{"column": "code", "op": "pad_left", **arguments}]}), QUESTION)
    assert reply.steps == {"code": (Pad(op="pad_left", width=5),)}


def test_steps_apply_to_the_values_without_an_answer():
    text = json.dumps({"steps": [{"op": "trim"}], "confidence": 0.9, "answers": [{"id": 1, "verdict": "unknown"}]})
    assert [answer.verdict for answer in read_reply(text, QUESTION).answers] == ["unknown", "steps"]


def test_two_different_answers_for_one_value_count_as_unknown():
    answers = [{"id": 1, "verdict": "replace", "value": value, "confidence": 1} for value in "xyx"]
    assert read_reply(json.dumps({"answers": answers}), QUESTION).answers[0].verdict == "unknown"


def test_invalid_steps_do_not_sink_the_answers_beside_them():
    reply = read_reply(json.dumps(json.loads(REPLY) | {"steps": [{"op": "sql"}]}), QUESTION)
    assert (reply.steps, [answer.verdict for answer in reply.answers]) == ({}, ["skipped", "replace"])


def test_the_model_cannot_empty_a_cell():
    text = json.dumps({"answers": [{"id": 1, "verdict": "replace", "value": " ", "confidence": 1}]})
    assert read_reply(text, QUESTION).answers[0].verdict == "unknown"


@pytest.mark.parametrize(
    "reply",
    [
        {"steps": [{"column": "code", "op": "sql", "expression": "1"}]},
        {"steps": [{"column": "country", "op": "trim"}]},
        {"steps": [{"column": "code", "op": "move", "to": "nowhere"}]},
        {"steps": [{"column": "code", "op": "regexp_replace", "pattern": "(a+)+"}]},
        {"steps": [{"column": "code", "op": "trim", "arguments": "width 5"}]},
        {"steps": "trim"},
        {"answers": [{"id": 0, "verdict": "unknown"}]},
        {"answers": [{"id": 1, "verdict": "delete"}]},
        {"answers": [{"id": 1, "verdict": "replace", "value": "c", "confidence": 95}]},
        {"answers": [{"id": 1, "verdict": "replace", "value": "\ud800", "confidence": 1}]},
        [],
    ],
    ids=ascii,
)
def test_anything_outside_the_vocabulary_is_invalid(reply):
    with pytest.raises(ValueError):
        read_reply(json.dumps(reply), QUESTION)


def test_the_schema_has_only_what_databricks_accepts():
    text = json.dumps(reply_schema(50))
    assert text.count('":') <= 64
    assert not any(f'"{word}"' in text for word in ("pattern", "anyOf", "oneOf", "allOf", "prefixItems", "$ref"))


@pytest.mark.parametrize(
    ("stored", "outage", "lasting", "kind"),
    [
        ({"outage": "HTTP 401", "lasting": True}, True, True, "model_refuses_requests"),
        ({"outage": "HTTP 503"}, True, False, "model_unavailable"),
        ({"outage": None, "fault": "the model refused"}, False, False, "stored_sentence"),
        ({"outage": None, "fault": None}, False, False, None),
    ],
)
def test_a_call_stored_in_format_2_opens(stored, outage, lasting, kind):
    fields = {"signature": "s", "question_id": "q", "model": "m", "prompt": "{}", "reply": "", "tokens": 7}
    call = ModelCall.model_validate_json(json.dumps(fields | stored))
    assert (call.is_outage, call.is_lasting_outage, call.failure and call.failure.kind) == (outage, lasting, kind)
