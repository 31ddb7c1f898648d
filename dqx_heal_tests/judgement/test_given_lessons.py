"""What a person says about a value or a whole cause stands at once, and for later rows."""

import re

import pytest

from dqx_heal.model.fix import Fix
from dqx_heal.model.lesson import Answer
from dqx_heal.model.steps import apply_steps
from dqx_heal.model.suggestion import ValueAnswer
from dqx_heal.settings.probe_settings import Probes
from dqx_heal_tests.support.bench import column, listed, matches, table
from dqx_heal_tests.support.reviewer import Taught

STRIP_AND_PAD = [{"op": "regexp_replace", "pattern": r"\D"}, {"op": "pad_left", "width": 6}]


def statuses(*values, **meanings):
    bench = Taught(column("status", *values, *["paid", "refunded"] * 5), listed("status", "paid", "refunded"))
    return bench.told(value_answers=[ValueAnswer(column="status", value=v, replacement=r) for v, r in meanings.items()])


def fixed_for_the_cause(bench, steps, *values):
    """Tell the bench that a person gave these steps for a cause that had these values in `code`."""
    steps = Fix(signature="", source="person", method="fix", steps={"code": steps}).steps
    fields = {"id": "d", "label": "ann", "flagged": ["code"], "decision_id": "d", "steps": steps}
    return bench.told(
        answers=[Answer(before={"code": v}, after=apply_steps(steps, {"code": v}), **fields) for v in values]
    )


def test_one_answer_settles_its_value_in_any_number_of_rows():
    assert len(statuses(*["settled"] * 1000, "void", settled="paid").probed()) == 1000


def test_a_person_may_say_what_a_missing_mark_means():
    assert statuses("None", **{"None": "refunded"}).probed() == {0: {"status": "refunded"}}


def test_an_answer_goes_before_what_a_probe_would_infer():
    assert statuses("PAID", PAID="refunded").probed() == {0: {"status": "refunded"}}


def test_a_value_that_is_right_is_neither_changed_nor_given_a_suggestion():
    bench = statuses("PAID", PAID="PAID")
    assert (bench.probed(), bench.suggested()) == ({}, {})


def test_answers_are_used_with_the_probes_off():
    bench = statuses("settled", "PAID", settled="paid")
    bench.probes = Probes(enabled=False)
    assert bench.probed() == {0: {"status": "paid"}}


def test_hundreds_of_answered_values_merge_in_one_pass_under_few_fixes():
    meanings = {f"word{n}": "paid" for n in range(300)}
    bench = statuses(*meanings, **meanings)
    assert len(bench.probed()) == 300 and len(bench.findings.fixes) == 41


def test_a_row_that_disagrees_holds_back_only_itself():
    lines = ["0|NEW", "900|NEW", "|NEW", *["0|repair", "900|new building", "40|roof"] * 8]
    bench = Taught(table("fee|kind", *lines), listed("kind", "repair", "new building", "roof"))
    bench.told(value_answers=[ValueAnswer(column="kind", value="NEW", replacement="new building")])
    assert bench.probed() == {1: {"kind": "new building"}, 2: {"kind": "new building"}}
    assert [lesson.status for lesson in bench.lessons("mapping")] == ["active"]


def test_a_fix_for_a_cause_covers_later_values_of_the_same_form_only():
    bench = Taught(column("code", "ORD-812", "ORD-1203", "RET-77", "000037"), matches("code", r"^\d{6}$"))
    assert fixed_for_the_cause(bench, STRIP_AND_PAD, "ORD-777").probed() == {
        0: {"code": "000812"},
        1: {"code": "001203"},
    }


def test_a_fix_for_thousands_does_not_cover_a_decimal_comma():
    bench = Taught(column("code", "12,250", "1,25"), matches("code", r"^\d+$"))
    assert fixed_for_the_cause(bench, STRIP_AND_PAD[:1], "1,500").probed() == {0: {"code": "12250"}}


@pytest.mark.parametrize(("value", "is_covered"), [("ORD-5", True), ("RET-5", False)])
def test_the_lesson_of_a_cause_states_its_form_for_a_playbook(value, is_covered):
    bench = Taught(column("code", "ORD-812"), matches("code", r"^\d{6}$"))
    [lesson] = fixed_for_the_cause(bench, STRIP_AND_PAD, "ORD-777").lessons("transform")
    assert bool(re.search(lesson.where, value)) == is_covered


def test_an_undone_answer_merges_nothing_more():
    bench = statuses("settled", settled="paid")
    bench.probed()
    assert bench.told(refused=bench.findings.fixes).probed() == {}


DAY_FIRST = [{"op": "reformat_date", "from_format": "dd/MM/yyyy", "to_format": "yyyy-MM-dd"}]
US_DATES = [f"03/{day}/2026" for day in range(25, 31)]


def dates(*values):
    good = [f"2026-{month:02}-{day}" for month in range(1, 13) for day in (10, 15, 20)]
    return Taught(column("code", *values, *good), matches("code", r"^\d{4}-\d\d-\d\d$"))


def test_a_date_with_two_readings_waits_if_its_file_shows_the_other_order():
    bench = fixed_for_the_cause(dates("04/01/2026", "04/02/2026", *US_DATES), DAY_FIRST, "03/04/2026")
    assert set(bench.probed()).isdisjoint({0, 1})
    assert {each.cells.get("code") for each in bench.suggestions()[0]} >= {"2026-01-04", "2026-04-01"}


@pytest.mark.parametrize("kept_as", ["healed_before", "only_against"])
def test_it_still_waits_once_the_dates_that_showed_the_order_have_merged(kept_as):
    bench = dates("04/01/2026").having(**{kept_as: {"code": US_DATES[:3]}})
    assert fixed_for_the_cause(bench, DAY_FIRST, "03/04/2026").probed() == {}


def test_a_lesson_from_single_rows_also_yields_to_dates_that_have_merged():
    bench = dates("25/03/2026", "26/04/2026", "04/01/2026").answer(0, code="2026-03-25").answer(1, code="2026-04-26")
    assert bench.probed() == {2: {"code": "2026-01-04"}}
    bench.having(healed_before={"code": US_DATES[:3]}, only_against={"code": ["25/03/2026", "26/04/2026"]})
    assert bench.probed() == {}


@pytest.mark.parametrize("others", [[], ["25/03/2026", "26/03/2026", "03/27/2026"], ["03-25-2026", "03-26-2026"]])
def test_a_date_lesson_stands_against_a_stray_or_another_separator(others):
    bench = fixed_for_the_cause(dates("04/01/2026", *others), DAY_FIRST, "03/04/2026")
    assert bench.probed()[0] == {"code": "2026-01-04"}


@pytest.mark.parametrize(
    ("mark", "others", "expected"),
    [
        (",", ["12,5", "1.250,75"], {"code": "2.125"}),
        (",", ["1,250.75", "3,100,000"], None),
        (".", ["1,250.75", "3,100,000"], {"code": "2125"}),
        (".", ["12,5", "1.250,75"], None),
    ],
)
def test_a_number_with_two_readings_waits_if_its_file_shows_the_other_mark(mark, others, expected):
    bench = Taught(column("code", "2,125", *others), matches("code", r"^\d+(\.\d+)?$"))
    fixed_for_the_cause(bench, [{"op": "reformat_number", "decimal": mark}], "1,255", "3,755")
    assert bench.probed().get(0) == expected


UK_DATES = [f"{day}/03/2026" for day in range(25, 31)]
THIRD_OF_APRIL = [ValueAnswer(column="code", value="03/04/2026", replacement="2026-04-03")]


@pytest.mark.parametrize(
    ("others", "earlier", "expected"),
    [
        (US_DATES, [], None),
        (US_DATES, UK_DATES, None),
        ([], US_DATES, None),
        (US_DATES[:1], [], {"code": "2026-04-03"}),
        (UK_DATES, US_DATES, {"code": "2026-04-03"}),
        ([], [*UK_DATES, *US_DATES], {"code": "2026-04-03"}),
    ],
)
def test_an_answer_for_a_date_waits_where_the_others_prove_the_other_order(others, earlier, expected):
    bench = dates("03/04/2026", *others).having(healed_before={"code": earlier})
    assert bench.told(value_answers=THIRD_OF_APRIL).probed().get(0) == expected


def test_answers_about_rows_with_one_date_wait_there_too():
    first = dates("03/04/2026", "03/04/2026").answer(0, code="2026-04-03").answer(1, code="2026-04-03")
    assert 0 not in dates("03/04/2026", *US_DATES).having(teaching=first.sample.teaching).probed()


@pytest.mark.parametrize(
    ("value", "meaning", "others", "expected"),
    [
        ("1,250", "1250", ["312,5", "1.250,75"], None),
        ("1,250", "1250", ["1,312.5", "3,100,000"], {"code": "1250"}),
        ("1,250 g", "1.25", ["12.5 kg", "0.75 kg"], {"code": "1.25"}),
    ],
)
def test_an_answer_for_a_number_waits_where_the_others_prove_the_other_mark(value, meaning, others, expected):
    bench = Taught(column("code", value, *others), matches("code", r"^\d+(\.\d+)?$"))
    bench.told(value_answers=[ValueAnswer(column="code", value=value, replacement=meaning)])
    assert bench.probed().get(0) == expected
