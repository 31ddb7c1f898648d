"""A value in another notation or layout is suggested in the column's own, and does not merge."""

import pytest

from dqx_heal_tests.support.bench import Bench, column, listed, matches

AMOUNTS = ["-120.50", "340.00", "-15.25", "88.10", "-410.00", "230.75"], r"^-?[0-9]+\.[0-9]{2}$"
SHARES = ["0.12", "0.35", "0.50", "0.08", "0.91"], r"^0\.\d\d$"
COUNTS = ["1200000", "3400000", "860000", "5100000"], "^[0-9]+$"
TIMES = ["09:15", "14:30", "08:00", "17:45", "11:20"], r"^\d\d:\d\d$"
INVOICES = ["INV-00123", "INV-00456", "INV-01789", "INV-00912"], r"^INV-\d{5}$"
DAYS = ["2025-01-14", "2025-03-22", "2025-05-09", "2025-07-30", "2025-09-18"], r"^\d{4}-\d\d-\d\d$"
ADDRESSES = ["ab@x.com", "cde@y.org", "ef@z.net", "gh@x.com"], r"^[a-z]+@[a-z]+\.[a-z]+$"


def bench_of(value, kind):
    good, regex = kind
    return Bench(column("cell", value, *good), matches("cell", regex))


@pytest.mark.parametrize(
    ("value", "kind", "expected"),
    [
        ("(75.20)", AMOUNTS, "-75.20"),
        ("60.00-", AMOUNTS, "-60.00"),
        ("-$45.10", AMOUNTS, "-45.10"),
        ("98,-", AMOUNTS, "98.00"),
        ("12 3/4", AMOUNTS, "12.75"),
        ("45%", SHARES, "0.45"),
        (".3", SHARES, "0.30"),
        ("3.1E+06", COUNTS, "3100000"),
        ("٢٥٠٠٠٠٠", COUNTS, "2500000"),
        ("2:30 PM", TIMES, "14:30"),
        ("12am", TIMES, "00:00"),
        ("345", INVOICES, "INV-00345"),
        ("INV-0O345", INVOICES, "INV-00345"),
        ("Jo Ray <jo@x.com>", ADDRESSES, "jo@x.com"),
    ],
)
def test_the_columns_own_way_to_write_a_value_is_only_suggested(value, kind, expected):
    bench = bench_of(value, kind)
    assert (bench.probed(), bench.suggested()) == ({}, {0: {"cell": expected}})


@pytest.mark.parametrize(("value", "expected"), [("Yes", "true"), ("1", "true"), ("N", "false")])
def test_a_truth_value_is_suggested_in_the_columns_words(value, expected):
    bench = Bench(column("active", value, *["true", "false"] * 4), listed("active", "true", "false"))
    assert bench.suggested() == {0: {"active": expected}}


def test_a_letter_is_no_truth_value_without_its_opposite():
    bench = Bench(column("sex", "no", *["M", "M", "F"] * 4), listed("sex", "M", "F"))
    assert bench.suggested() != {0: {"sex": "F"}}


def test_a_name_without_its_accents_gets_them_back():
    towns = ["Brno", "Děčín", "Plzeň"]
    assert Bench(column("town", "Decin", *towns * 4), listed("town", *towns)).suggested() == {0: {"town": "Děčín"}}


@pytest.mark.parametrize("value", ["cy@@z.net", "ask the front desk"])
def test_another_rows_value_is_not_suggested_where_none_repeats(value):
    assert bench_of(value, ADDRESSES).suggested() == {}


@pytest.mark.parametrize("value", ["45748", "2025-04-01T00:00:00Z"])
def test_a_date_that_no_step_reads_is_only_suggested(value):
    bench = bench_of(value, DAYS)
    assert (bench.probed(), bench.suggested()) == ({}, {0: {"cell": "2025-04-01"}})


def test_a_number_far_from_the_good_dates_is_no_count_of_days():
    assert bench_of("10115", DAYS).suggested() == {}


@pytest.mark.parametrize(("value", "expected"), [("April", "04"), ("Dez.", "12"), ("IX", "09")])
def test_a_month_or_a_roman_numeral_is_only_suggested_as_a_number(value, expected):
    bench = bench_of(value, (["01", "05", "07", "11"], r"^\d\d$"))
    assert (bench.probed(), bench.suggested()) == ({}, {0: {"cell": expected}})


def test_a_letter_of_another_script_is_only_suggested_in_latin():
    bench = bench_of("I\N{GREEK CAPITAL LETTER NU}V-00345", INVOICES)
    assert (bench.probed(), bench.suggested()) == ({}, {0: {"cell": "INV-00345"}})


def bench_of_lengths(value):
    return Bench(column("length_m", value, "1.20", "0.85", "2.50", "3.10", "0.40"), matches("length_m", r"^\d+\.\d+$"))


@pytest.mark.parametrize(("value", "expected"), [("150 cm", "1.50"), ("5 ft", "1.524")])
def test_another_unit_is_only_suggested_in_the_columns_own(value, expected):
    bench = bench_of_lengths(value)
    assert (bench.probed(), bench.suggested()) == ({}, {0: {"length_m": expected}})


@pytest.mark.parametrize("value", ["1.5 h", "1:30", "about 1'045"])
def test_a_piece_of_a_number_is_no_value_inside_the_cell(value):
    bench = bench_of(value, (["5", "15", "30", "45", "120"], r"^\d+$"))
    bench.probed()
    assert "inner_value" not in [suggestion.kind for suggestion in bench.suggestions()[0]]


def test_dropping_a_unit_that_does_not_convert_scores_low():
    bench = bench_of_lengths("1.75 kg")
    bench.probed()
    assert bench.suggestions()[0][0].score < 0.5


@pytest.mark.parametrize("value", ["not locked", "Half Open"])
def test_dropping_what_stands_before_a_listed_word_scores_low(value):
    bench = Bench(column("door", value, *["locked", "O"] * 4), listed("door", "locked", "O"))
    bench.probed()
    assert bench.suggestions()[0][0].score < 0.5


@pytest.mark.parametrize("rows", [1, 5])
@pytest.mark.parametrize(
    ("value", "word"),
    [("-paid", "paid"), ("!active", "active"), ("uninsured", "insured"), ("'~Valid'", "valid"), ("female", "male")],
)
def test_a_word_is_not_suggested_for_what_may_be_its_opposite(value, word, rows):
    bench = Bench(column("cell", *[value] * rows, *[word, word, "other"] * 8), listed("cell", word, "other"))
    assert bench.probed() == {}
    assert {"cell": word} not in [suggestion.cells for suggestion in bench.suggestions()[0]]


@pytest.mark.parametrize("value", ["ppaid", "*paid", "[paid]", "paid-"])
def test_a_word_is_still_suggested_beside_a_slip_or_another_mark(value):
    bench = Bench(column("cell", value, *["paid", "other"] * 8), listed("cell", "paid", "other"))
    assert bench.suggested() == {0: {"cell": "paid"}}


@pytest.mark.parametrize(
    ("value", "known"),
    [("Extra Small", ["XS", "S", "M"]), ("Bodo", ["Bodø", "Bode Bay", "Oslo"]), ("Lodz", ["Łódź", "Ełk"])],
)
def test_a_code_or_a_name_is_found_by_its_plain_letters(value, known):
    assert Bench(column("cell", value, *known * 4), listed("cell", *known)).suggested() == {0: {"cell": known[0]}}


@pytest.mark.parametrize(
    ("value", "kind"),
    [
        ("minus 35.50", AMOUNTS),
        ("35.50 CR", AMOUNTS),
        ("minus 35,50", AMOUNTS),
        ("07:30 PM EST", TIMES),
        ("before 2025-04-01", DAYS),
    ],
)
def test_dropping_a_word_beside_a_number_time_or_date_scores_low(value, kind):
    bench = bench_of(value, kind)
    assert bench.probed() == {}
    assert bench.suggestions()[0][0].score < 0.5


def test_a_dropped_word_scores_low_however_many_values_carry_it():
    good, regex = AMOUNTS
    bench = Bench(column("cell", *(f"minus {n}.50" for n in range(20, 40)), *good), matches("cell", regex))
    bench.probed()
    assert all(suggestion.score < 0.5 for suggestion in bench.suggestions()[0] if suggestion.cells)


@pytest.mark.parametrize(
    ("value", "kind", "expected"),
    [("07:30 PM", TIMES, "19:30"), ("07:30 AM", TIMES, "07:30"), ("$35.50", AMOUNTS, "35.50")],
)
def test_a_guess_that_leaves_no_word_unread_keeps_its_score(value, kind, expected):
    bench = bench_of(value, kind)
    assert bench.suggested() == {0: {"cell": expected}} and bench.suggestions()[0][0].score > 0.9


def test_dropping_the_unit_that_the_name_states_keeps_its_score():
    bench = bench_of_lengths("95.5 metres")
    assert bench.suggested() == {0: {"length_m": "95.5"}} and bench.suggestions()[0][0].score > 0.9
