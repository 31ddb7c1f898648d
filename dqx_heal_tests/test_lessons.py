"""What answers teach, what they must not, and which rows are worth asking about."""

import random

import pytest

from dqx_heal.judgement.error_bound import Bound
from dqx_heal_tests.bench import column, listed, matches, present
from dqx_heal_tests.reviewer import Taught


def statuses(*values):
    return Taught(column("status", *values, *["paid", "refunded"] * 5), listed("status", "paid", "refunded"))


def names(*values):
    return Taught(column("name", *values, "Ada King", "Max Born"), matches("name", "^[A-Za-z]+ [A-Za-z]+$"))


def standing(bench, kind):
    return [lesson.status for lesson in bench.lessons(kind)]


def test_two_answers_teach_a_synonym_that_names_them():
    bench = statuses(*["settled"] * 4, "void").answer(0, status="paid").answer(1, status="paid")
    assert bench.probed() == {2: {"status": "paid"}, 3: {"status": "paid"}}
    assert bench.findings.fixes[0].evidence.endswith("'settled' means 'paid'. Answers: ann on 0; ann on 1")


@pytest.mark.parametrize("value", ["settled", "refundxd"])
def test_one_slip_does_not_spread_to_a_thousand_rows(value):
    bench = statuses(*[value] * 1000).answer(0, status="refunded")
    assert bench.probed() == {}
    assert bench.findings.diagnoses[0].rivals[0].result({"status": value}) == {"status": "refunded"}


def test_one_answer_confirms_a_typo_in_a_few_rows():
    assert statuses("refundxd", "refundxd").answer(0, status="refunded").probed() == {1: {"status": "refunded"}}


@pytest.mark.parametrize("third", [{"status": "refunded"}, {"rejected": True}])
def test_a_contradicting_answer_suspends_a_mapping(third):
    bench = statuses(*["settled"] * 5).answer(0, status="paid").answer(1, status="paid").answer(2, **third)
    assert (bench.probed(), standing(bench, "mapping")) == ({}, ["suspended"])


def test_a_withdrawn_lesson_is_not_tried():
    bench = statuses(*["settled"] * 3).answer(0, status="paid").answer(1, status="paid")
    bench.told(withdrawn=frozenset({bench.lessons("mapping")[0].id}))
    assert (bench.probed(), bench.findings.diagnoses, standing(bench, "mapping")) == ({}, [], ["withdrawn"])


@pytest.mark.parametrize("value", ["N/A", "-1", None])
def test_answers_that_agree_on_a_missing_or_wrong_number_teach_nothing(value):
    bench = Taught(column("age", value, value, value, "30"), matches("age", r"^\d+$"), present("age"))
    assert bench.answer(0, age="41").answer(1, age="41").probed() == {}


def test_answers_that_agree_only_because_their_rows_are_alike_teach_no_mapping():
    rows = [{"id": "", "shop": f"s{n % 6}", "town": f"town{'abcdef'[n % 6]}"} for n in range(60)]
    rows = [*({"id": "", "shop": shop, "town": "see notes"} for shop in ("s0", "s0", "s1", "s2", "new")), *rows]
    bench = Taught(rows, matches("town", "^town")).answer(0, town="towna").answer(1, town="towna")
    assert 4 not in bench.probed()
    assert bench.lessons("mapping")[0].why == "rows with the same shop say otherwise"


def test_a_transform_goes_only_to_the_layout_that_it_was_shown():
    bench = names("Okafor, Maria", "Reyes, Tom", "Larsen, Ingrid", "Acme, Inc.", "Holt, Ann, Dr")
    assert bench.answer(0, name="Maria Okafor").probed() == {}
    assert bench.answer(1, name="Tom Reyes").probed() == {2: {"name": "Ingrid Larsen"}}


def test_a_contradicting_answer_suspends_a_transform():
    bench = names("Okafor, Maria", "Reyes, Tom", "Ingrid, Larsen", "Holt, Ann")
    bench.answer(0, name="Maria Okafor").answer(1, name="Tom Reyes").answer(2, name="Ingrid Larsen")
    assert (bench.probed(), standing(bench, "transform")) == ({}, ["suspended"])


@pytest.mark.parametrize(
    ("answers", "same", "other"),
    [
        ({"12.0 oz can": "12", "160.0 oz can": "160"}, {"8.0 oz can": "8"}, ["19.2 oz can", "8.0 lb can"]),
        ({"amx-3": "ami-3", "axi-21": "ami-21"}, {}, ["hfx-1"]),
        ({"7:10a": "7:10 AM", "11:35a": "11:35 AM"}, {"6:05a": "6:05 AM"}, ["6:05p"]),
        ({"8x%": "80%", "9x%": "90%"}, {}, ["7x%"]),
    ],
)
def test_a_transform_drops_and_invents_no_more_than_it_was_shown(answers, same, other):
    bench = Taught(column("v", *answers, *same, *other), matches("v", r"^(\d+%?|ami-\d+|[\d:]+ [AP]M)$"))
    for index, value in enumerate(answers.values()):
        bench.answer(index, v=value)
    assert bench.probed() == {index: {"v": value} for index, value in enumerate(same.values(), len(answers))}


def test_a_rival_that_a_person_passed_over_is_not_shown_again():
    bench = statuses("refundxd", "refundxd")
    bench.probed()
    assert bench.findings.diagnoses
    bench.answer(0, rejected=True).probed()
    assert not bench.findings.diagnoses


def test_an_undone_change_is_not_made_again_by_any_steps():
    bench = statuses("PAID", "REFUNDED")
    assert len(bench.probed()) == 2
    bench.told(refused=bench.findings.fixes)
    assert bench.probed() == bench.proposed({"status": ["trim", "lower"]}) == {}


def prices(reliable):
    """Six feeds quote 40 items. Four copy one quote, which is often stale, and the last row of each item has none."""
    rng, rows, truth = random.Random(1), [], {}
    for item in range(40):
        right, stale = str(rng.randrange(100, 999)), str(rng.randrange(100, 999))
        good = {"b", "e"} if reliable else set(rng.sample("abcdef", 2))
        for feed in "abcdefg":
            price = None if feed == "g" else right if feed in good or item % 4 == 0 else stale
            rows.append(
                {"id": str(len(rows)), "desk": rng.choice("xyz"), "feed": feed, "item": f"i{item}", "price": price}
            )
        truth[len(rows) - 1] = right
    return Taught(rows, present("price")), truth


def answered(bench, truth, count):
    for ask in bench.asked(count):
        bench.answer(int(ask.row.row_id), price=truth[int(ask.row.row_id)])
    return bench


def test_answers_show_which_column_is_the_origin_and_whom_to_trust_against_the_majority():
    bench, truth = prices(reliable=True)
    merged = answered(bench, truth, 12).probed()
    assert len(merged) == 28
    assert all(cells == {"price": truth[index]} for index, cells in merged.items())
    assert "with one item, go by feed: trust b, e " in bench.lessons("trust")[0].says


def test_nobody_is_trusted_where_origins_are_right_by_chance():
    bench, truth = prices(reliable=False)
    merged = answered(bench, truth, 12).probed()
    assert "active" not in standing(bench, "trust")
    assert all(cells == {"price": truth[index]} for index, cells in merged.items())


def test_a_slip_about_whom_to_trust_makes_no_row_wrong():
    bench, truth = prices(reliable=True)
    merged = answered(bench.answer(13, price=bench.rows[7]["price"]), truth, 14).probed()
    assert all(cells == {"price": truth[index]} for index, cells in merged.items())


def test_it_asks_twice_about_what_most_rows_share_and_then_moves_on():
    bench = statuses("x 1", *["void"] * 5, *["settled"] * 30)
    asks = bench.asked(4)
    assert [ask.row.cells["status"] for ask in asks] == ["settled", "settled", "void", "void"]
    assert (asks[1].riding, asks[1].why) == (29, "they have the same status")
    assert len(bench.asked(100)) == 36


@pytest.mark.parametrize(
    ("wrong", "marked", "words"),
    [
        (0, 60, "0 of 60 wrong: at most 4.9%, with 95% confidence"),
        (2, 100, "2 of 100 wrong: at most 6.2%, with 95% confidence"),
        (3, 3, "3 of 3 wrong: at most 100%, with 95% confidence"),
        (0, 0, "nobody has measured it"),
    ],
)
def test_the_error_bound_is_exact(wrong, marked, words):
    assert str(Bound(wrong, marked)) == words
