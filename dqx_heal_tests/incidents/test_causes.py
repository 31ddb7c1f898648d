from functools import partial
from itertools import product
from random import Random

import pytest

from dqx_heal.incidents.delivery_profile import SampledRow, build_profile, format_of
from dqx_heal.incidents.producer_note import summarise
from dqx_heal.medallion.file_incidents import count_spellings
from dqx_heal.settings.dataset import Dataset
from dqx_heal.sources.conventions import ColumnEvidence
from dqx_heal.values.date_proof import DateEvidence
from dqx_heal_tests.incidents import generated_feeds as feeds
from dqx_heal_tests.incidents.generated_feeds import FAULTS, Orders, Replay, changed


def after_weeks(weeks=4, change=list, rows=300, **options):
    orders, replay = Orders(seed=0, rows=rows), Replay(**options)
    for _ in range(weeks):
        assert replay.deliver(change(orders.next_week())) == []
    return orders, replay


def summary_of(replay, **settings):
    [incident] = replay.feed.incidents()
    return summarise(incident, Dataset(source="in", checks="checks.yaml", **settings))


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_one_incident_with_exactly_its_columns(name):
    orders, replay = after_weeks()
    fault = FAULTS[name]
    assert replay.deliver(fault.spoil(orders.next_week(fault.size))) == [(fault.kind, set(fault.columns))]


def test_nothing_is_raised_with_too_little_history():
    orders, replay = after_weeks(2)
    assert replay.deliver(feeds.scaled(orders.next_week())) == []


def test_a_quiet_week_is_no_incident_even_in_a_feed_of_constant_size():
    orders, replay = after_weeks(8, lambda rows: rows[:200])
    assert replay.deliver(orders.next_week()[:80]) == []


def test_a_feed_whose_size_always_jumps_may_jump_again():
    orders, replay = after_weeks(0)
    assert not any(replay.deliver(orders.next_week(size)) for size in (1, 0.1, 2, 0.2, 3, 0.08))


@pytest.mark.parametrize(
    ("before", "after"), [("12", "1"), ("Q1", "Q2"), ("January", "February"), ("2026-01-01", "2026-02-01")]
)
def test_a_label_that_advances_is_no_incident(before, after):
    orders, replay = after_weeks(1, lambda rows: changed(rows, "week", lambda _: "11" if before == "12" else before))
    labels = [before, before, before, after]
    assert not any(replay.deliver([row | {"week": label} for row in orders.next_week()]) for label in labels)


def test_a_counter_that_is_not_the_key_is_no_incident():
    orders, replay = after_weeks(3, lambda rows: [row | {"ticket": row["id"]} for row in rows])
    assert replay.deliver([row | {"ticket": str(int(row["id"]) + 90_000)} for row in orders.next_week()]) == []


def with_columns(draw, rows):
    """Add columns that only their mix, their variety or their decimals tell apart."""
    towns = ["".join(letters) for letters in product("bdfgklmn", "aeiou")]
    return [
        row
        | {
            "gift": draw.choices("YN", [1, 9])[0],
            "signed": draw.choices("YN", [8, 2])[0],
            "origin": draw.choice(towns[:4]),
            "destination": draw.choice(towns),
            "age": str(draw.randint(20, 60)),
            "rate": f"{draw.uniform(20, 60):.2f}",
            "grade": draw.choices(["L1", "L2", "L3", "none given"], [40, 30, 26, 4])[0],
        }
        for row in rows
    ]


def deliver_with_columns(spoil):
    add = partial(with_columns, Random(0))
    orders, replay = after_weeks(change=add)
    return replay.deliver(spoil(add(orders.next_week())))


@pytest.mark.parametrize("pair", [("gift", "signed"), ("origin", "destination"), ("age", "rate")])
def test_two_columns_with_similar_values_are_found_swapped(pair):
    assert deliver_with_columns(lambda rows: feeds.swapped(rows, *pair)) == [("swapped", set(pair))]


@pytest.mark.parametrize(("old", "new"), [("none given", "trainee"), ("L1", "Junior")])
def test_a_category_is_found_renamed_though_it_is_rare_or_changes_its_format(old, new):
    assert deliver_with_columns(lambda rows: feeds.renamed(rows, "grade", old, new)) == [("renamed", {"grade"})]


@pytest.mark.parametrize(("column", "default"), [("amount", "0.00"), ("shop", "unknown")])
def test_a_column_filled_with_a_default_has_gone_empty(column, default):
    orders, replay = after_weeks()
    assert replay.deliver(changed(orders.next_week(), column, lambda _: default)) == [("emptied", {column})]


def test_a_delivery_from_one_known_shop_has_no_empty_column():
    orders, replay = after_weeks()
    assert replay.deliver(changed(orders.next_week(), "shop", lambda _: "Gouda")) == []


def test_a_quiet_week_is_measured_against_the_feeds_smaller_deliveries():
    orders, replay = after_weeks(0, rows=900)
    assert not any(replay.deliver(orders.next_week()[:rows]) for rows in (250, 310, 320, 330, 100))


def test_two_columns_in_cents_are_one_incident():
    def with_tax(rows):
        return [row | {"tax": f"{float(row['amount']) / 5:.2f}"} for row in rows]

    orders, replay = after_weeks(change=with_tax)
    assert replay.deliver(with_tax(feeds.scaled(orders.next_week()))) == [("scale", {"amount", "tax"})]


def test_two_causes_in_one_delivery_are_two_incidents():
    orders, replay = after_weeks()
    rows = feeds.emptied(feeds.scaled(orders.next_week()))
    assert replay.deliver(rows) == [("emptied", {"email"}), ("scale", {"amount"})]


def test_a_change_of_scale_gives_its_factor():
    orders, replay = after_weeks()
    replay.deliver(feeds.scaled(orders.next_week()))
    assert summary_of(replay).startswith("The values of amount are about 100 times larger than usual")


@pytest.mark.parametrize("flagged_rows_only", [False, True])
def test_a_failing_rule_names_what_its_rows_share(flagged_rows_only):
    orders, replay = after_weeks(flagged_rows_only=flagged_rows_only)
    replay.deliver(FAULTS["one shop"].spoil(orders.next_week()))
    assert "of those rows have 'Gouda' in shop" in summary_of(replay)


def test_a_rule_that_fails_everywhere_blames_no_value():
    orders, replay = after_weeks()
    replay.deliver(FAULTS["any shop"].spoil(orders.next_week()))
    assert "of those rows" not in summary_of(replay)


def test_a_rule_that_was_changed_starts_a_new_history():
    orders, replay = after_weeks()
    assert replay.deliver(FAULTS["any shop"].spoil(orders.next_week()), fingerprint="stricter") == []


def test_flagged_rows_alone_show_a_change_of_scale():
    orders, replay = after_weeks(rows=1500, flagged_rows_only=True)
    assert replay.deliver(feeds.scaled(orders.next_week())) == [("scale", {"amount"})]


@pytest.mark.parametrize(
    ("fault", "sensitive", "secrets"),
    [
        ("two categories", "SHOP", feeds.SHOPS),
        ("one shop", "shop", feeds.SHOPS),
        ("four columns", "email", ["@"]),
        ("checked category", "status", ["shipped", "dispatched"]),
        ("cents", "amount", ["'"]),
    ],
)
def test_sensitive_values_are_masked_in_whichever_column_they_stand(fault, sensitive, secrets):
    orders, replay = after_weeks()
    replay.deliver(FAULTS[fault].spoil(orders.next_week()))
    summary = summary_of(replay, sensitive=[sensitive])
    assert "•••" in summary
    assert not [secret for secret in secrets if secret in summary]


@pytest.mark.parametrize(("first", "second"), [("INV-7", "CREDIT-1234"), ("3", "-12.50"), ("Ann Lee", "O'Neil")])
def test_lengths_make_no_format(first, second):
    assert format_of(first) == format_of(second)


@pytest.mark.parametrize(("first", "second"), [("2026-03-01", "01-03-2026"), ("1.5", "1,5"), ("a@b.nl", "a.b.nl")])
def test_formats_differ(first, second):
    assert format_of(first) != format_of(second)


def test_dates_that_show_no_order_have_the_layout_of_those_that_do():
    early, late = (
        count_spellings(ColumnEvidence(dates=DateEvidence.of([day]))) for day in ("02/03/2026", "25/03/2026")
    )
    assert early["date layout"] == late["date layout"]


def test_zeros_count_in_the_order_of_two_columns_and_empty_cells_do_not():
    pairs = [("0", "5"), ("-2", "0"), ("3", "0"), ("0", "0"), (None, "4")] * 10
    sample = [SampledRow({"low": low, "high": high}) for low, high in pairs]
    [order] = build_profile(len(sample), sample, {}).orders
    assert (order.less, order.greater) == (20, 10)
