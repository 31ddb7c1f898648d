"""The model inside a real heal. The logic is tested without Spark in the other files here."""

import json

import pytest

from dqx_heal.authoring.examination import count_rows_for_a_model
from dqx_heal.healing.propose import sampling
from dqx_heal.healing.propose.model_calls import ModelCall
from dqx_heal.healing.propose.model_history import standing_of
from dqx_heal.lakehouse.control.dataset_tables import shared_records
from dqx_heal.model.suggestion import suggestions_of
from dqx_heal.review.figures import figures
from dqx_heal.review.report import render
from dqx_heal_tests.agent.table import MEANINGS, STAGES
from dqx_heal_tests.support import examinees
from dqx_heal_tests.support.lake import COUNTRY, UK, check, regex
from dqx_heal_tests.support.loopback import ModelServer, fix

CODE = regex("code", r"^\d{5}$")
STAGE = check("stage_known", "is_in_list", column="stage", allowed=[f"'{stage}'" for stage in STAGES])
DROP_MARK = {"column": "code", "op": "regexp_replace", "pattern": "[:!]"}
DROP_PREFIX = [{"op": "strip_prefix", "text": "REF-"}, {"op": "pad_left", "width": 5}]
SCHEMA = "id int, code string, country string"
CLAIMS = "id int, code string, stage string, holder string"
GOOD_CLAIMS = [(n, f"{n * 37:05}", STAGES[n % 6], f"Secret{n}") for n in range(100, 160)]


def project(model, probes=False, **more):
    return {"agent": model.settings(**more.pop("agent", {})), "probes": {"enabled": probes}, **more}


@pytest.fixture(scope="module")
def careful_model():
    otherwise = examinees.careful(MEANINGS, STAGES)
    with ModelServer() as model:
        model.reply = lambda asked: (
            fix(0.95, *DROP_PREFIX) if asked["values"][0].get("value") == "REF-123" else otherwise(asked)
        )
        yield model


@pytest.fixture(scope="module")
def healed(shared_lake, careful_model):
    """Claims whose stages only a model can read, healed once under the default gate."""
    holder = regex("holder", r"^\w+$")
    shared_lake.configure([CODE, STAGE, holder], project=project(careful_model, probes=True), sensitive=["holder"])
    bad = [(1, "00001", "ok'd", "Secret1"), (2, "REF-123", "turned down", "Secret2"), (3, "00003", "on appeal", "S")]
    shared_lake.deliver([*GOOD_CLAIMS, *bad, (4, "00004", "drafted", "Secret or other")], CLAIMS).heal()
    return shared_lake


def test_an_examined_models_answers_merge(healed):
    assert {(1, "00001", "approved"), (2, "00123", "rejected")} <= set(healed.target("id", "code", "stage"))


def test_a_value_that_the_model_leaves_goes_to_a_person(healed):
    assert healed.statuses(3) == ["escalated"]


def test_the_waiting_rows_with_a_value_to_ask_about_are_counted(healed):
    assert count_rows_for_a_model(healed.view()) == 2


def test_lineage_says_that_the_model_was_examined(healed):
    [change] = healed.queued(1)["history"]
    assert (change["source"], change["method"]) == ("model", "examined_model")


def test_no_sensitive_value_is_sent_or_noted(healed, careful_model):
    assert "Secret" not in json.dumps(careful_model.questions) + str(healed.view().tables.journal.all(ModelCall))


def test_the_standing_is_read_back_from_the_journal(healed):
    assert "passed the exam" in standing_of(healed.view()).describe()


def test_doctor_shows_the_standing(healed):
    assert "loopback passed the exam" in healed.cli("doctor", "--json").stdout


def test_the_report_shows_the_standing(healed):
    page = render("claims", [figures(healed.view())])
    assert "loopback passed the exam" in page


def test_examine_asks_nothing_that_a_heal_has_asked(healed):
    result = healed.json("examine", "t")
    assert (result["passed"], result["calls"], result["mistakes"]) == (True, 0, [])
    assert {rule["rule"]: rule["may_merge"] for rule in result["rules"]} == {"code_format": True, "stage_known": True}


def test_a_guessing_models_answers_wait_as_suggestions(lake, model):
    model.reply = examinees.always_nearest()
    lake.configure([STAGE], project=project(model)).deliver([*GOOD_CLAIMS, (1, "", "reverted", "")], CLAIMS)
    examined = lake.cli("examine", "t")
    assert examined.exit_code == 1 and "failed the exam" in examined.stdout and "urology" in examined.stdout
    [result] = lake.heal()
    assert "failed the exam" in result.warnings[0]
    row = lake.queued(1)
    assert (row["status"], suggestions_of(row)[0].cells) == ("escalated", {"stage": "rejected"})
    assert len(model.questions) == 7  # the bank once, and the value


@pytest.mark.slow
def test_forty_thousand_distinct_values_make_one_call(lake, model):
    model.reply = lambda _: fix(0.95, DROP_MARK)
    lake.configure([CODE], project=project(model))
    rows = lake.spark.range(10_000, 50_010).selectExpr("id", "concat(id, if(id < 50000, '!', '')) AS code")
    lake.deliver(rows).heal()
    assert (len(model.questions), lake.view().tables.queue.counts()) == (1, {"merged": 40_000})


@pytest.mark.parametrize(("scope", "other"), [("batch", "held"), ("signature", "merged")])
def test_a_doubtful_reply_closes_the_gate(lake, model, scope, other):
    model.reply = lambda _: fix(0.4, DROP_MARK)
    lake.configure([CODE, COUNTRY], [UK], project(model, gate={"scope": scope}))
    [result] = lake.deliver([(1, "12345!", "GB"), (2, "12345", "U.K.")], SCHEMA).heal()
    assert (lake.statuses(1), lake.statuses(2)) == (["held"], [other])
    assert "The gate is closed" in result.warnings[0] and "[:!]" in result.warnings[0]
    view = lake.view()
    [audited] = shared_records(view.project, view.session, "heal_audit").where()
    assert (audited["gate"], audited["held"]) == ("closed", 2 if other == "held" else 1)


def test_rows_that_an_outage_left_pending_merge_in_the_next_run(lake, model):
    model.reply = lambda _: (503, {})
    lake.configure([CODE, COUNTRY], [UK], project(model, agent={"max_calls": 1, "retries": 0}))
    lake.deliver([(1, "12345!", "GB"), (2, "12345", "U.K."), (3, "12345", "gb"), (4, "22345!", "GB")], SCHEMA).heal()
    after_outage = [(lake.queued(n)["status"], lake.queued(n)["retry_count"]) for n in (1, 2, 3)]
    assert after_outage == [("pending", 0), ("merged", 0), ("pending", 0)]
    model.reply = lambda _: fix(0.9, DROP_MARK)
    lake.heal()
    assert (lake.statuses(1), lake.statuses(3)) == (["merged"], ["pending"])  # row 3 is beyond the budget


def test_the_third_failed_attempt_escalates(lake, model):
    marks = iter(["!", ":!", ";:!"])
    model.reply = lambda _: fix(0.99, {"column": "code", "op": "regexp_replace", "pattern": next(marks)})
    lake.configure([CODE], project=project(model)).deliver([(1, "12345,;:!", "GB")], SCHEMA).heal()
    assert [len(question.get("fixes_that_failed", ())) for question in model.questions] == [0, 1, 2]
    row = lake.queued(1)
    assert (row["status"], row["retry_count"], row["patch"]) == ("escalated", 3, None)


def test_answers_that_go_row_by_row_drain_a_table_larger_than_the_sample(lake, model, monkeypatch):
    monkeypatch.setattr(sampling, "WAITING_CELLS", 300)
    model.reply = examinees.careful(MEANINGS, STAGES)
    good = [(n, f"desk {n % 6}", STAGES[n % 6]) for n in range(1000, 1300)]  # the desk predicts the stage
    lake.configure([STAGE], project=project(model))
    lake.deliver([*good, *((n, "desk 1", "sbmtd") for n in range(180))], "id int, desk string, stage string").heal()
    assert lake.view().tables.queue.counts() == {"merged": 180}
    assert set(lake.target("desk", "stage")) == {(desk, stage) for _, desk, stage in good}
