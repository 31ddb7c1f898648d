"""When a group of suggestions is released, and which of its rows then merge."""

import numpy as np
import pytest

from dqx_heal.judgement.error_bound import Bound, bound_in_rounds
from dqx_heal.judgement.sample_groups import Groups, UnmarkedRow
from dqx_heal.judgement.vetoes import Vetoes
from dqx_heal.model.fix import CONFIRMED_SAMPLE
from dqx_heal.model.reasons.vetoed import LikeAnUndoneFix, RegroupsDigits
from dqx_heal.model.suggestion import Mark, Suggestion, first_choices
from dqx_heal_tests.support.bench import Bench, column, listed, matches
from dqx_heal_tests.support.reviewer import Taught

CODES = [f"{n}-{n + 7}" for n in range(1000, 1020)]


def candidates(count, start=0, **fields):
    def suggestion(row_id):
        usual = {"signature": "s", "kind": "format", "before": {"v": row_id}, "cells": {"v": "b"}, "score": 0.99}
        return Suggestion(row_id=row_id, **usual | fields)

    return [UnmarkedRow(str(n), (suggestion(str(n)),)) for n in range(start, start + count)]


def after_marks(rows, marked, wrong=0):
    """Return the groups once these rows are marked, the first few of them as wrong."""
    marks = [Mark(suggestions=row.suggestions, is_right=place >= wrong) for place, row in enumerate(marked)]
    return Groups([row for row in rows if row not in marked], marks, 0.05)


def in_turn(rows, count):
    return Groups(rows, [], 0.05).groups[0].waiting[:count]


def share_released(bound, error_rate, max_error):
    """Simulate people who look after every mark, and stop as soon as the bound is met."""
    wrong_so_far = (np.random.default_rng(0).random((4000, 1500)) < error_rate).cumsum(axis=1)
    needed = [next((n for n in range(1, 1501) if bound(wrong, n) <= max_error), 1501) for wrong in range(70)]
    return (np.arange(1, 1501) >= np.array([*needed, 1501])[wrong_so_far.clip(max=70)]).any(axis=1).mean()


@pytest.mark.parametrize("max_error", [0.02, 0.05])
def test_a_group_just_over_the_limit_is_released_less_than_one_time_in_twenty(max_error):
    assert share_released(bound_in_rounds, 1.02 * max_error, max_error) < 0.05


def test_the_bound_for_a_fixed_sample_would_not_hold_when_people_stop_as_it_suits_them():
    assert share_released(lambda wrong, marked: Bound(wrong, marked).upper, 0.051, 0.05) > 0.1


@pytest.mark.parametrize(("marked", "wrong", "released"), [(71, 0, 0), (72, 0, 428), (118, 1, 0), (119, 1, 381)])
def test_a_group_is_released_once_its_bound_is_met(marked, wrong, released):
    rows = candidates(500)
    releases = after_marks(rows, in_turn(rows, marked), wrong).releases()
    assert sum(len(release.row_ids) for release in releases) == released


def test_marks_after_a_skipped_row_do_not_count():
    rows = candidates(500)
    drawn = in_turn(rows, 100)
    groups = after_marks(rows, drawn[:10] + drawn[11:])
    assert not groups.releases() and groups.rows_to_mark(1) == [drawn[10]]


def test_marks_go_to_the_group_that_they_can_release():
    rows = [*candidates(60), *candidates(400, start=100, score=0.8), *candidates(900, start=1000, score=0.1)]
    assert {row.suggestions[0].score for row in Groups(rows, [], 0.05).rows_to_mark(40)} == {0.8}


def test_one_sample_releases_the_top_band_of_all_sources():
    rows = [*candidates(150), *candidates(150, start=200, kind="peers")]
    [release] = after_marks(rows, Groups(rows, [], 0.05).rows_to_mark(72)).releases()
    assert len(release.row_ids) == 228


@pytest.fixture
def ending_in_a_veto():
    [vetoed] = candidates(1, start=900, veto=RegroupsDigits())
    return [*candidates(200), vetoed]


def test_a_vetoed_row_is_offered_for_marking(ending_in_a_veto):
    assert ending_in_a_veto[-1] in Groups(ending_in_a_veto, [], 0.05).rows_to_mark(201)


def test_a_vetoed_row_is_in_no_release(ending_in_a_veto):
    assert "900" not in after_marks(ending_in_a_veto, in_turn(ending_in_a_veto, 72)).releases()[0].row_ids


def remarks(*later):
    values = [f"{n}-{n + 3} (Print)" for n in range(2000, 2200)]
    return Bench(column("issn", *values, *later, *CODES), matches("issn", r"^\d{4}-\d{4}$"))


def confirmed(wrong):
    """Return the marks and the releases after a sample of `remarks`."""
    bench = remarks()
    assert bench.probed() == {}
    rows = [UnmarkedRow(str(index), tuple(first_choices(options))) for index, options in bench.suggestions().items()]
    drawn = in_turn(rows, 119)
    marks = [Mark(suggestions=row.suggestions, is_right=place >= wrong) for place, row in enumerate(drawn)]
    return {"marks": marks, "releases": after_marks(rows, drawn, wrong).releases()}


def test_a_release_merges_all_but_the_row_that_was_marked_wrong():
    said = confirmed(wrong=1)
    merged = remarks().told(**said).probed()
    assert set(range(200)) - set(merged) == {int(said["marks"][0].suggestions[0].row_id)}


def test_only_the_rows_marked_right_merge_without_a_release():
    said = confirmed(wrong=2)
    assert not said["releases"] and len(remarks().told(**said).probed()) == 117


def test_a_later_row_merges_only_if_it_looks_like_the_sample():
    merged = remarks("3000-3003 (Print)", "3000-3004 (withdrawn)").told(**confirmed(wrong=0)).probed()
    assert (merged.get(200), merged.get(201)) == ({"issn": "3000-3003"}, None)


def undone_release():
    bench = remarks().told(**confirmed(wrong=0))
    bench.probed()
    return [fix for fix in bench.findings.fixes if fix.method == CONFIRMED_SAMPLE]


@pytest.mark.parametrize(
    ("value", "replacement", "is_refused"),
    [("31-9 (Print)", "31-9", True), ("3000-3003 (Print).", "3000-3003", True), ("3000 3003", "3000-3003", False)],
)
def test_the_model_may_not_repeat_the_change_of_an_undone_group(value, replacement, is_refused):
    sample = remarks(value).told(refused=undone_release()).sample
    veto = Vetoes(sample).against_value("issn_regex_match", "issn", value, replacement)
    assert isinstance(veto, LikeAnUndoneFix) == is_refused


def test_a_witness_does_not_repeat_the_change_of_an_undone_group():
    def prices(good):
        return Bench(column("price", *(f"€{n}" for n in range(100, 300)), *good), matches("price", r"^\d+$"))

    first = prices(good=["9000", "9500", "9900"])
    assert first.probed() == {}
    rows = [UnmarkedRow(str(index), tuple(first_choices(options))) for index, options in first.suggestions().items()]
    first.told(releases=after_marks(rows, in_turn(rows, 72)).releases()).probed()
    later = prices(good=["110", "200", "290"])
    assert len(later.probed()) == 200
    assert later.told(refused=first.findings.fixes).probed() == {}
    assert later.suggested()[0] == {"price": "100"}


def marked_kinds(*are_right):
    """Six rows say `Res-Roof`, and the first few are marked."""
    kinds = ["RESIDENTIAL ROOF", "COMMERCIAL DECK"]
    bench = Bench(column("kind", *["Res-Roof"] * 6, "Comm-Deck", *kinds * 3), listed("kind", *kinds))
    bench.probed()
    firsts = [bench.suggestions()[index][0] for index in range(len(are_right))]
    return bench.told(marks=[Mark(suggestions=[s], is_right=right) for s, right in zip(firsts, are_right, strict=True)])


@pytest.mark.parametrize(("are_right", "merged"), [((True,), 1), ((True, True), 6), ((True, True, False), 2)])
def test_two_right_marks_for_a_value_settle_its_other_rows_unless_one_says_wrong(are_right, merged):
    assert marked_kinds(*are_right).probed() == {index: {"kind": "RESIDENTIAL ROOF"} for index in range(merged)}


@pytest.mark.parametrize(("withdrawn_rows", "settles"), [("0", True), ("01", False)])
def test_marks_on_withdrawn_rows_count_together_as_one(withdrawn_rows, settles):
    merged = marked_kinds(True, True).told(withdrawn_rows=frozenset(withdrawn_rows)).probed()
    assert merged.get(5) == ({"kind": "RESIDENTIAL ROOF"} if settles else None)


def test_marks_on_what_other_rows_suggest_settle_no_other_row():
    rows = candidates(2, kind="peers", signature="v_is_in_list", before={"v": "a"})
    bench = Bench(column("v", *"aaaa", *"bc" * 3), listed("v", "b", "c"))
    assert set(bench.told(marks=[Mark(suggestions=row.suggestions, is_right=True) for row in rows]).probed()) == {0, 1}


def test_where_no_sample_would_pay_two_marks_go_to_each_of_the_commonest_values():
    sizes = {"rare": 1, "common": 9, "usual": 5}
    rows = [row for value, size in sizes.items() for row in candidates(size, start=100 * size, before={"v": value})]
    chosen = Groups(rows, [], 0.05).rows_to_mark(4)
    assert [row.suggestions[0].before["v"] for row in chosen] == ["common", "common", "usual", "usual"]


def later_delivery(name, good, regex, meanings, *later):
    """Release a group by marks that follow `meanings`, and return what then merges of a later delivery, by value."""
    values = list(meanings)
    first = Taught(column(name, *values, *good), matches(name, regex))
    first.probed()
    first.mark(80, lambda index, cells: cells[name] == meanings[values[index]])
    assert first.sample.teaching.releases
    rows = column(name, *good * 10, *later)
    merged = Taught(rows, matches(name, regex)).having(teaching=first.sample.teaching).probed()
    return {rows[index][name]: cells[name] for index, cells in merged.items()}


@pytest.mark.parametrize(("others", "expected"), [([], "2.75"), (["312,5 g", "900,25 g"], None)])
def test_a_release_does_not_convert_a_later_number_by_the_wrong_mark(others, expected):
    good = [f"{n * 0.7:.2f}" for n in range(1, 40)]
    grams = {f"{1000 + n * 110:,} g": f"{1 + n * 0.11:.2f}" for n in range(150)}
    assert later_delivery("mass_kg", good, r"^\d+\.\d\d$", grams, "2,750 g", *others).get("2,750 g") == expected


@pytest.mark.parametrize(("others", "expected"), [([], "2750"), (["312,5 (est.)", "900,25 (est.)"], None)])
def test_a_release_does_not_read_a_later_number_by_the_wrong_mark(others, expected):
    good = [str(n * 700) for n in range(1, 40)]
    estimates = {f"{1000 + n * 50:,} (est.)": str(1000 + n * 50) for n in range(150)}
    merged = later_delivery("visits", good, r"^\d+$", estimates, "2,750 (est.)", *others)
    assert merged.get("2,750 (est.)") == expected
