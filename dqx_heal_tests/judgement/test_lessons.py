"""What answers teach, what they must not, and which rows are worth asking about."""

import random
from itertools import product

import pytest

from dqx_heal.judgement.error_bound import Bound
from dqx_heal.judgement.lessons.all_lessons import AllLessons
from dqx_heal.judgement.lessons.questions import VALUE, Asking, SharedTrait
from dqx_heal.model.reasons.words import in_words
from dqx_heal_tests.support.bench import column, listed, matches, present, table
from dqx_heal_tests.support.reviewer import Taught


def statuses(*values):
    return Taught(column("status", *values, *["paid", "refunded"] * 5), listed("status", "paid", "refunded"))


def names(*values):
    return Taught(column("name", *values, "Ada King", "Max Born"), matches("name", "^[A-Za-z]+ [A-Za-z]+$"))


def standing(bench, kind):
    return [lesson.status for lesson in bench.lessons(kind)]


def test_two_answers_teach_a_synonym_that_names_them():
    bench = statuses(*["settled"] * 4, "void").answer(0, status="paid").answer(1, status="paid")
    assert bench.probed() == {2: {"status": "paid"}, 3: {"status": "paid"}}
    assert in_words(bench.findings.fixes[0].evidence, ()).endswith(
        "'settled' means 'paid'. Latest of 2 answers: ann on 0; ann on 1"
    )


@pytest.mark.parametrize("value", ["settled", "refundxd"])
def test_one_slip_does_not_spread_to_a_thousand_rows(value):
    bench = statuses(*[value] * 1000).answer(0, status="refunded")
    assert bench.probed() == {}
    assert bench.suggested()[1] == {"status": "refunded"}


def test_one_answer_confirms_a_typo_in_a_few_rows():
    assert statuses("refundxd", "refundxd").answer(0, status="refunded").probed() == {1: {"status": "refunded"}}


@pytest.mark.parametrize("third", [{"status": "refunded"}, {"rejected": True}])
def test_a_contradicting_answer_suspends_a_mapping(third):
    bench = statuses(*["settled"] * 5).answer(0, status="paid").answer(1, status="paid").answer(2, **third)
    assert (bench.probed(), standing(bench, "mapping")) == ({}, ["suspended"])


def test_a_withdrawn_lesson_is_not_tried():
    bench = statuses(*["settled"] * 3).answer(0, status="paid").answer(1, status="paid")
    bench.told(withdrawn_lessons=frozenset({bench.lessons("mapping")[0].id}))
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
    assert in_words(bench.lessons("mapping")[0].why, ()) == "rows with the same shop mostly say otherwise"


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
def test_a_transform_changes_no_more_than_it_was_shown(answers, same, other):
    bench = Taught(column("v", *answers, *same, *other), matches("v", r"^(\d+%?|ami-\d+|[\d:]+ [AP]M)$"))
    for index, value in enumerate(answers.values()):
        bench.answer(index, v=value)
    assert bench.probed() == {index: {"v": value} for index, value in enumerate(same.values(), len(answers))}


DAYS = ["1961-02-03", "1975-04-05", "1988-01-09", "2004-03-03"]
NUMBERS = ["12", "45", "30", "88", "7"]
ISO, NUMBER = r"^\d{4}-\d\d-\d\d$", r"^-?\d+(\.\d+)?$"
REACHES = {
    "a unit": (NUMBER, NUMBERS, {"12 kg": "12", "30 kg": "30"}, {"7 kg": "7", "7 lb": None}),
    "a unit's case": (NUMBER, NUMBERS, {"12 Mb": "12", "35 Mb": "35"}, {"7 Mb": "7", "7 MB": None}),
    "a slip about a unit": (NUMBER, NUMBERS, {"2 kg": "2", "30 kg": "30", "8 lb": "8"}, {"7 kg": "7", "9 lb": None}),
    "a new word": (NUMBER, NUMBERS, {"about 12": "12", "circa 30": "30"}, {"under 18": None}),
    "any word": (NUMBER, NUMBERS, {"Ann: 1": "1", "Bo: 22": "22", "Cy: 3": "3", "Di: 44": "44"}, {"Ed: 5": "5"}),
    "initials": (r"^\w\. ", ["A. King"], {"Max Born": "M. Born", "Eva Lund": "E. Lund"}, {"Tom Reed": "T. Reed"}),
    "a usual word": ("-", ["TOY-11", "TOY-12"], {"34": "TOY-34", "56": "TOY-56"}, {"78": "TOY-78"}),
    "one word of several": ("-", ["TOY-11", "BED-12"], {"34": "TOY-34", "56": "TOY-56"}, {"78": None}),
    "other digits": (
        r"^[\d:]+$",
        ["10:15"],
        {"11:45+00:00": "11:45", "12:37+00:00": "12:37"},
        {"13:26+00:00": "13:26", "14:15+09:00": None},
    ),
    "a comma": (
        r"^\d+$",
        ["125", "900", "4000"],
        {"1,500": "1500", "12,250": "12250"},
        {"3,750": "3750", "1,25": None},
    ),
    "a wrong number": (r"^\d\d$", ["25", "61", "18"], {"255": "25", "344": "34"}, {"185": None}),
    "a far number": (NUMBER, NUMBERS, {"(12)": "-12", "(300)": "-300"}, {"(7)": "-7", "(99999)": None}),
    "no date": (ISO, DAYS, {"03/04/1990": "1990-04-03", "05/06/1991": "1991-06-05"}, {"31/02/1990": None}),
    "day first": (ISO, DAYS, {"03/04/1990": "1990-04-03", "05/06/1991": "1991-06-05"}, {"07/08/1990": "1990-08-07"}),
    "both orders": (
        ISO,
        DAYS,
        {"03/04/1990": "1990-04-03", "05/06/1991": "1991-06-05"},
        {"07/08/1990": None, "12/25/1990": "1990-12-25"},
    ),
    "a slip in the order": (ISO, DAYS, {"03/03/1990": "1990-03-03", "05/06/1991": "1991-05-06"}, {"07/08/1990": None}),
    "a century": (
        ISO,
        DAYS,
        {"13/04/71": "1971-04-13", "25/06/83": "1983-06-25"},
        {"17/08/72": "1972-08-17", "17/08/04": None},
    ),
}


@pytest.mark.parametrize(("regex", "good", "answers", "expected"), REACHES.values(), ids=REACHES)
def test_a_transform_reaches_as_far_as_its_answers_vouch(regex, good, answers, expected):
    bench = Taught(column("x", *answers, *expected, *good), matches("x", regex))
    for index, value in enumerate(answers.values()):
        bench.answer(index, x=value)
    merged = bench.probed()
    assert {value: merged.get(index, {}).get("x") for index, value in enumerate(expected, len(answers))} == expected


def test_the_entries_of_a_list_are_not_derived_from_their_spelling():
    bench = Taught(column("state", "California", "Colorado", "Alaska"), listed("state", "CA", "CO", "AL", "AK"))
    assert bench.answer(0, state="CA").answer(1, state="CO").probed() == {2: {"state": "AK"}}


def test_a_result_beyond_the_answers_is_a_rival_that_says_why():
    bench = statuses("is paid", "was refunded", "not paid").answer(0, status="paid").answer(1, status="refunded")
    assert bench.probed() == {}
    assert in_words(bench.findings.diagnoses[0].reason, ()).startswith("too few answers show what becomes of 'not'")


@pytest.mark.parametrize(("value", "result"), [("*", "paid"), ("TBD", "20"), ("0000-00", "2026-03-04"), ("x5%", "95%")])
def test_what_may_only_hold_a_place_is_mapped_after_more_answers_than_agree_by_chance(value, result):
    bench = Taught(column("x", *[value] * 5, result), matches("x", f"^{result}$"))
    assert bench.answer(0, x=result).answer(1, x=result).probed() == {}
    assert bench.answer(2, x=result).answer(3, x=result).probed() == {4: {"x": result}}


def test_one_answer_does_not_make_a_typo_of_a_value_that_is_several_letters_away():
    assert statuses("unrefunded", "unrefunded").answer(0, status="refunded").probed() == {}


@pytest.mark.parametrize("answer", [{"fee": "65"}, {"rejected": True}])
def test_a_probe_does_not_infer_what_a_person_passed_over(answer):
    bench = Taught(column("fee", "65,000", "65,000", "47,000", "41000", "52500", "67000"), matches("fee", r"^\d+$"))
    assert bench.answer(0, **answer).probed() == {2: {"fee": "47000"}}


@pytest.mark.parametrize(("stated", "answer"), [("Lyons", {"rejected": True}), (None, {"town": "Bonn"})])
def test_peers_do_not_propose_what_a_person_passed_over_for_a_row_like_this(stated, answer):
    lines = [f"s1|{stated or ''}", f"s1|{stated or ''}", "s2|", *["s1|Lyon", "s2|Bonn", "s3|Graz"] * 8]
    bench = Taught(table("shop|town", *lines), listed("town", "Lyon", "Bonn", "Graz"), present("town"))
    assert bench.answer(0, **answer).probed() == {2: {"town": "Bonn"}}
    assert {"town": "Lyon"} not in [suggestion.cells for suggestion in bench.suggestions()[1]]


def test_a_suggestion_that_a_person_passed_over_is_not_shown_again():
    bench = statuses("refundxd", "refundxd")
    assert bench.suggested()[1] == {"status": "refunded"}
    assert bench.answer(0, rejected=True).suggested() == {}


def test_an_undone_change_is_not_made_again_by_any_steps():
    bench = statuses("PAID", "REFUNDED")
    assert len(bench.probed()) == 2
    bench.told(refused=bench.findings.fixes)
    assert bench.probed() == bench.proposed({"status": ["trim", "lower"]}) == {}


def prices(reliable, items=40):
    """Six feeds quote some items. Four copy one quote, which is often stale, and the last row of each item has none."""
    rng, rows, truth = random.Random(1), [], {}
    for item in range(items):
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


def withdrawn(bench, first=None):
    """Withdraw the rows of the first answers, or of all."""
    answers = bench.sample.teaching.answers
    gone = [answer.model_copy(update={"id": "withdrawn", "is_withdrawn": True}) for answer in answers[:first]]
    return bench.told(answers=[*gone, *answers[len(gone) :]])


def test_answers_show_which_origin_to_trust_against_the_majority():
    bench, truth = prices(reliable=True, items=70)
    merged = answered(bench, truth, 45).probed()
    assert len(merged) == 25
    assert all(cells == {"price": truth[index]} for index, cells in merged.items())
    assert "go by feed: trust 'b', 'e'" in in_words(bench.lessons("trust")[0].says, ())


def test_twelve_answers_are_too_few_to_trust_an_origin_but_make_its_value_the_suggestion():
    bench, truth = prices(reliable=True)
    suggested = answered(bench, truth, 12).suggested()
    assert standing(bench, "trust") == ["unconfirmed"]
    assert len(suggested) > 15 and all(cells == {"price": truth[index]} for index, cells in suggested.items())


def test_it_asks_about_the_things_that_test_an_origin_that_may_be_trusted():
    bench, truth = prices(reliable=True, items=60)
    unquoted = {f"i{item}" for item in range(30, 45)}  # more rows wait for these, but the good feeds are silent
    instead = {"a": {"price": "1"}, "b": {"price": None}, "e": {"price": None}}
    rows = [row | instead.get(row["feed"], {}) if row["item"] in unquoted else row for row in bench.rows]
    bench = Taught(rows, present("price"))
    for index in list(truth)[:20]:
        bench.answer(index, price=truth[index])
    assert [ask.row.cells["item"] in unquoted for ask in bench.asked(5)] == [False] * 5


@pytest.mark.parametrize("withdrawn_rows", [0, 6])
def test_peers_that_copy_each_other_stop_counting_once_answers_show_that_origins_differ(withdrawn_rows):
    rows = [{"feed": "new", "item": f"i{item}", "quote": f"copy{item}", "price": None} for item in range(8)]
    for item, feed in product(range(300), range(12)):  # only the feed f0 is right about the first seven items
        price = 9000 + item if feed and item < 7 else 100 + item
        quote = f"copy{item}" if feed else None  # so the rows that share it all agree
        rows.append({"feed": f"f{feed}", "item": f"i{item}", "quote": quote, "price": str(price)})
    bench = Taught([{"id": str(index)} | row for index, row in enumerate(rows)], present("price"), present("quote"))
    for item in range(6):
        bench.answer(item, price=str(100 + item))
    merged = withdrawn(bench, withdrawn_rows).probed()
    assert {index: cells["price"] for index, cells in merged.items() if "price" in cells} == {7: "107"}


def test_answers_about_withdrawn_rows_earn_no_origin_trust():
    bench, truth = prices(reliable=True, items=70)
    merged = withdrawn(answered(bench, truth, 45)).probed()
    assert standing(bench, "trust") == []
    assert set(merged) <= set(list(truth)[::4])  # the items on which all feeds agree


@pytest.mark.parametrize("is_withdrawn", [False, True])
def test_an_answer_about_a_withdrawn_row_settles_no_other_row_of_its_thing(is_withdrawn):
    bench, truth = prices(reliable=True)
    bench = Taught([*bench.rows, bench.rows[13] | {"id": "again"}], present("price"))
    for index in list(truth)[1:13]:
        bench.answer(index, price=truth[index])
    merged = withdrawn(bench, first=int(is_withdrawn)).probed()
    assert merged.get(len(bench.rows) - 1) == (None if is_withdrawn else {"price": truth[13]})


def test_an_answer_about_a_withdrawn_row_still_holds_back_what_a_trusted_origin_states():
    bench, truth = prices(reliable=True, items=90)
    bench = Taught([*bench.rows, bench.rows[13] | {"id": "again"}], present("price")).answer(len(bench.rows), price="1")
    for index in list(truth)[2:80]:
        bench.answer(index, price=truth[index])
    merged = withdrawn(bench, first=1).probed()
    assert 13 not in merged and merged[6] == {"price": truth[6]}


def test_an_answer_about_a_withdrawn_row_lifts_no_veto():
    rows = column("fee", *["65,000"] * 3, "47,000", "41000", "52500", "67000")
    bench = Taught(rows, matches("fee", r"^\d+$")).answer(0, fee="65000").answer(1, fee="65")
    assert 2 in bench.probed()
    assert withdrawn(bench, first=1).probed() == {3: {"fee": "47000"}}


def test_a_cell_that_was_left_alone_under_another_rule_does_not_count_against_an_origin():
    bench, truth = prices(reliable=True, items=70)
    bench.rows[6] |= {"price": "12 or so", "desk": None}
    rules = present("price"), matches("price", r"^\d+$"), present("desk")
    bench = Taught(bench.rows, *rules).answer(6, desk="x")
    [left_alone] = bench.sample.teaching.answers
    bench.told(answers=[left_alone.model_copy(update={"violations": (rules[2].signature.id, rules[1].signature.id)})])
    for index in list(truth)[1:46]:
        bench.answer(index, price=truth[index])
    assert standing(bench, "trust") == ["active"]


def test_nobody_is_trusted_where_origins_are_right_by_chance():
    bench, truth = prices(reliable=False)
    merged = answered(bench, truth, 12).probed()
    assert "active" not in standing(bench, "trust")
    assert all(cells == {"price": truth[index]} for index, cells in merged.items())


def test_a_slip_about_whom_to_trust_makes_no_row_wrong():
    bench, truth = prices(reliable=True)
    merged = answered(bench.answer(13, price=bench.rows[7]["price"]), truth, 14).probed()
    assert all(cells == {"price": truth[index]} for index, cells in merged.items())


def test_it_asks_once_about_each_value_starting_with_the_commonest():
    asks = statuses("x 1", *["void"] * 5, *["settled"] * 30).asked(100)
    assert [ask.row.cells["status"] for ask in asks] == ["settled", "void", "x 1"]
    assert asks[0].why == "they have the same status"


@pytest.mark.parametrize("good_rows", range(4))
def test_the_rows_to_ask_about_do_not_depend_on_the_order_of_a_set(good_rows):
    lines = [*["paid|paid|paid"] * good_rows, *["void|paid|paid"] * 11, *["void|lost|lost"] * 30]
    rows = table("a|b|c", *lines)
    asking = Asking(AllLessons(Taught(rows, *[listed(name, "paid") for name in "abc"]).sample, 0.8))
    assert asking._rows_at_stake[SharedTrait(VALUE, "a", "void")] == 11 + 30 / 3


def test_it_asks_nothing_that_a_lesson_covers():
    bench = statuses(*["settled"] * 30, "void").answer(0, status="paid").answer(1, status="paid")
    assert [ask.row.cells["status"] for ask in bench.asked(5)] == ["void"]


def test_a_name_lesson_does_not_turn_a_company_round():
    bench = names("Okafor, Maria", "Reyes, Tom", "Larsen, Ingrid", "Acme, Inc")
    assert bench.answer(0, name="Maria Okafor").answer(1, name="Tom Reyes").probed() == {2: {"name": "Ingrid Larsen"}}
    assert bench.findings.fixes[0].result({"name": "Bolt, Ltd"}) is None


def test_a_lessons_fix_is_credited_to_the_persons_lesson():
    bench = statuses(*["settled"] * 3).answer(0, status="paid").answer(1, status="paid")
    bench.probed()
    [fix] = bench.findings.fixes
    assert (fix.source, fix.lesson_ids) == ("person", (bench.lessons("mapping")[0].id,))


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
