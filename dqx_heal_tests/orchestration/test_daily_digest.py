import json
from datetime import timedelta

import pytest

from dqx_heal import api
from dqx_heal.errors import SettingsError
from dqx_heal.model.stage_report import Report
from dqx_heal.orchestration.catalogue import HEAL
from dqx_heal.orchestration.daily_digest import send_digest
from dqx_heal.orchestration.stage_runner import run_with_digest
from dqx_heal.orchestration.workflow.planning import plan_groups
from dqx_heal_tests.incidents.generated_feeds import Orders, scaled, store_weeks
from dqx_heal_tests.support.loopback import Server
from dqx_heal_tests.support.store import DELIVERED, Store, change, row


@pytest.fixture
def sent(monkeypatch):
    """Returns a function that gives the lines of each message so far, without its subject."""
    with Server() as webhook:
        monkeypatch.setenv("HOOK", webhook.url)
        yield lambda: [json.loads(request[2])["text"].splitlines()[1:] for request in webhook.requests]


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path, alerts={"webhook_env": "HOOK", "digest": True})


def send_on_day(store, day, **more):
    return send_digest(store.view, at=DELIVERED + timedelta(days=day), **more)


def test_a_digest_names_everything_that_needs_attention(store, sent):
    orders = Orders(seed=0)
    store_weeks(store, [orders.next_week(), orders.next_week(), orders.next_week(), scaled(orders.next_week())])
    store.heal([row(1), row(2, proposed=[change("size_known", {"size": "L"})])])
    send_on_day(store, 3)
    assert sent() == [
        [
            "Incident in week4.csv: another scale or unit (amount)",
            "The gate is closed for 1 row of size_known",
            "New cause: size_known, with 2 rows",
            "Waiting for a person: 2 rows, the oldest for 3 days.",
        ]
    ]


def test_nothing_new_sends_nothing(store, sent):
    send_on_day(store, 0)
    store.heal([row(1)])
    send_on_day(store, 1)
    send_on_day(store, 2)
    assert len(sent()) == 1


def test_what_happens_after_a_digest_waits_for_the_next_day(store, sent):
    store.heal([row(1)])
    send_on_day(store, 1)
    store.heal([row(2, "pay_type")])
    send_on_day(store, 1.25, failed_stage="silver_merge")
    assert len(sent()) == 1
    send_on_day(store, 2)
    assert [line.split(",")[0] for line in sent()[1][:-1]] == ["A run failed at silver_merge", "New cause: pay_type"]


def test_a_digest_that_could_not_be_sent_is_sent_later(store, sent, monkeypatch):
    store.heal([row(1)])
    with monkeypatch.context() as patch:
        patch.delenv("HOOK")
        assert send_on_day(store, 1) == ["the webhook in HOOK failed: KeyError"]
    send_on_day(store, 1)
    assert len(sent()) == 1


def test_the_digest_follows_the_last_pass_of_a_heal(store, sent):
    store.heal([row(1)])
    with store.writer() as writer:
        run_with_digest(store.view, writer, HEAL[-1], lambda: Report(counts={"ready for another pass": 1}))
        assert sent() == []
        run_with_digest(store.view, writer, HEAL[-1], Report)
    assert len(sent()) == 1


@pytest.mark.parametrize(
    ("mode", "was_told", "groups"), [("apply", False, [["t"]]), ("apply", True, []), ("estimate", False, [])]
)
def test_the_bundles_job_heals_an_idle_dataset_only_to_send_news_that_waited(store, sent, mode, was_told, groups):
    store.configure(source="inbox", quarantine=None, target=None, alerts={"webhook_env": "HOOK", "digest": True})
    (store.root / "inbox").mkdir()
    store.heal([row(1)])
    send_on_day(store, 1)
    store.heal([row(2, "pay_type")])
    send_on_day(store, 2 if was_told else 1.25)
    assert plan_groups([store.view], mode) == groups


def test_a_heal_that_fails_sends_a_digest(store, sent):
    [result] = api.heal(store.root)
    assert "does not exist" in result.error
    assert sent()[0][0].startswith("A run failed at triaged_queue")


def test_a_digest_without_a_channel_is_refused(tmp_path):
    with pytest.raises(SettingsError, match="a digest needs webhook_env or email"):
        Store(tmp_path, alerts={"digest": True})
