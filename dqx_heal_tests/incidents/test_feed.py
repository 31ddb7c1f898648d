import random

import pytest

from dqx_heal.incidents.delivery_profile import Profile, RuleProfile, SampledRow, build_profile
from dqx_heal.incidents.feed import LASTING, Feed
from dqx_heal.incidents.incident import Closing, ExaminedDelivery
from dqx_heal.incidents.producer_note import headline, summarise
from dqx_heal.settings.dataset import Dataset
from dqx_heal_tests.incidents.generated_feeds import START, Orders, Replay, delivery_of, renamed, scaled

CENTS = [("scale", {"amount"})]


def with_a_week_in_cents():
    orders, replay = Orders(seed=0), Replay()
    for _ in range(4):
        replay.deliver(orders.next_week())
    rows = orders.next_week()
    assert replay.deliver(scaled(rows)) == CENTS
    return orders, replay, rows


def close(replay):
    [incident] = replay.feed.incidents()
    replay.feed.closings = {incident.id: Closing(incident=incident.id, who="ann", closed_at=START)}


def states(replay):
    return [(each.status, [delivery.id for delivery in each.deliveries]) for each in replay.feed.incidents()]


def test_one_cause_over_many_weeks_is_one_incident_that_keeps_casting_doubt():
    orders, replay, _ = with_a_week_in_cents()
    for _ in range(2 * LASTING):
        replay.deliver(scaled(orders.next_week()))
    [incident] = replay.feed.incidents()
    assert (len(incident.deliveries), incident.casts_doubt) == (2 * LASTING + 1, True)


def test_a_sound_week_after_a_faulty_one_is_no_incident():
    orders, replay, _ = with_a_week_in_cents()
    assert replay.deliver(orders.next_week()) == []


def test_an_expected_change_is_not_raised_again():
    orders, replay, _ = with_a_week_in_cents()
    close(replay)
    for _ in range(2 * LASTING):
        replay.deliver(scaled(orders.next_week()))
    assert [each.status for each in replay.feed.incidents()] == ["expected"]


def test_once_an_expected_change_has_lasted_going_back_is_an_incident():
    orders, replay, _ = with_a_week_in_cents()
    close(replay)
    for _ in range(LASTING):
        replay.deliver(scaled(orders.next_week()))
    replay.deliver(orders.next_week())
    assert [each.status for each in replay.feed.incidents()] == ["expected", "open"]


def test_an_expected_change_does_not_excuse_another_in_the_same_column():
    orders, replay, _ = with_a_week_in_cents()
    close(replay)
    replay.deliver(scaled(orders.next_week(), 0.001))
    assert states(replay) == [("expected", ["5"]), ("open", ["6"])]


def test_a_lasting_change_that_casts_no_doubt_becomes_usual():
    orders, replay = Orders(seed=0), Replay()
    found = [replay.deliver(renamed(orders.next_week()) if week > 3 else orders.next_week()) for week in range(13)]
    assert sum(map(bool, found)) == LASTING


def test_an_incident_closes_when_its_last_delivery_is_withdrawn():
    orders, replay, _ = with_a_week_in_cents()
    replay.deliver(scaled(orders.next_week()))
    first, second = [delivery.at for delivery in replay.feed.deliveries[-2:]]
    replay.feed.withdrawn = [first]
    assert states(replay) == [("open", ["6"])]
    replay.feed.withdrawn = [first, second]
    assert states(replay) == [("withdrawn", ["5", "6"])]


def test_an_incident_closes_when_its_file_is_corrected():
    _, replay, rows = with_a_week_in_cents()
    replay.deliver(rows, replaces="5")
    assert states(replay) == [("replaced", ["5"])]


def test_an_incident_stays_open_while_its_corrected_file_lacks_some_of_its_rows():
    _, replay, rows = with_a_week_in_cents()
    replay.deliver(rows[3:], replaces="5", left_behind={"5": 3})
    [incident] = replay.feed.incidents()
    assert (incident.casts_doubt, headline(incident)) == (
        True,
        "week5.csv: another scale or unit (amount), in 3 rows that the file no longer has",
    )


def test_an_incident_closes_when_a_second_correction_has_the_rows_that_the_first_lacked():
    _, replay, rows = with_a_week_in_cents()
    replay.deliver(rows[3:], replaces="5", left_behind={"5": 3})
    replay.deliver(rows[:3], replaces="6", unchanged_rows=len(rows) - 3, left_behind={"5": 0})
    assert states(replay) == [("replaced", ["5"])]


def test_an_incident_stays_open_when_its_file_is_saved_again_with_two_rows_changed():
    _, replay, rows = with_a_week_in_cents()
    replay.deliver(rows[:2], replaces="5", unchanged_rows=len(rows) - 2)
    assert states(replay) == [("open", ["5"])]


def test_an_incident_stays_open_when_its_file_only_grows():
    orders, replay, rows = with_a_week_in_cents()
    replay.deliver(orders.next_week(), replaces="5", unchanged_rows=len(rows))
    assert states(replay) == [("open", ["5"])]


ODD_TEXTS = [
    None,
    "",
    " ",
    "N/A",
    "0",
    "-0",
    "1e999",
    "1e-300",
    "1e300",
    "NaN",
    "²",
    "٣",
    "{x}",
    "@",
    "0000-00-00",
    "7",
]


@pytest.mark.parametrize("seed", range(10))
def test_odd_deliveries_break_no_step_of_the_feed(seed):
    draw, feed = random.Random(seed), Feed()
    usual = {name: draw.sample(ODD_TEXTS, 2) for name in "abcd"}
    for number in range(25):
        texts = {name: usual[name if draw.random() < 0.9 else draw.choice("abcd")] for name in draw.sample("abcd", 3)}
        rows = [{name: draw.choice(texts[name]) for name in texts} for _ in range(draw.choice([0, 1, 40, 40, 40]))]
        sample = [SampledRow(row, ["rule"] * (draw.random() < 0.2)) for row in rows]
        profile = build_profile(len(rows), sample, {"rule": RuleProfile(columns=("a",))}, flagged_rows_only=seed < 3)
        examined = feed.examine(delivery_of(number, rows), profile)
        assert Profile.model_validate_json(profile.model_dump_json(exclude_defaults=True)) == profile
        assert ExaminedDelivery.model_validate_json(examined.model_dump_json()) == examined
    assert all(summarise(incident, Dataset(source="in", checks="c.yaml")) for incident in feed.incidents())
