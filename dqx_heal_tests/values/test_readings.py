"""What one text can be read as."""

from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dqx_heal.model.date_patterns import format_date, parse_date
from dqx_heal.model.steps import ReformatNumber
from dqx_heal.values.date_layouts import possible_patterns
from dqx_heal.values.dates import date_formats, date_readings
from dqx_heal.values.missing import is_missing_marker, is_placeholder_date
from dqx_heal.values.numbers import is_negative, number_readings
from dqx_heal.values.spreadsheet_guesses import guessed_moments, guessed_numbers

USUAL_PATTERNS = [
    "dd/MM/yyyy",
    "M-d-yyyy H:mm",
    "yyyyMMdd",
    "d MMM yyyy",
    "MMMM d, yyyy h:mm a",
    "yyyy-MM-dd'T'HH:mm:ss",
]


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("1.500", {".": "1.500", ",": "1500"}),
        ("1.250,75", {",": "1250.75"}),
        ("12,34,567", {".": "1234567"}),
        ("\N{MINUS SIGN}1\N{NO-BREAK SPACE}234,5", {",": "-1234.5"}),
        ("1,23,4", {}),
        ("$7", {}),
    ],
)
def test_a_number_has_a_reading_under_each_mark_that_fits(text, plain):
    assert {mark: reading.plain for mark, reading in number_readings(text).items()} == plain


@settings(derandomize=True, max_examples=200)
@given(st.from_regex(r"-?[1-9][0-9]{0,2}([., ][0-9]{3}){0,2}([.,][0-9]{1,3})?", fullmatch=True))
def test_the_step_that_reformats_numbers_agrees_with_the_reader(text):
    for mark, reading in number_readings(text).items():
        assert float(ReformatNumber(decimal=mark).text(text)) == float(reading.plain)


@settings(derandomize=True, max_examples=100)
@given(st.datetimes(datetime(1900, 1, 1), datetime(2099, 1, 1)), st.sampled_from(USUAL_PATTERNS))
def test_a_usual_date_is_given_a_pattern_that_reads_it(moment, pattern):
    text = format_date(moment, pattern)
    assert parse_date(text, pattern) in [parse_date(text, other) for other in date_formats(text)]


@pytest.mark.parametrize(("text", "days"), [("Wed, 3 March 2021", ["2021-03-03"]), ("Mon, 3 March 2021", [])])
def test_a_weekday_must_agree_with_its_date(text, days):
    assert [reading.iso for reading in date_readings(text).values()] == days


def test_an_unusual_date_has_a_possible_pattern():
    assert "HHmm ddMMyy" in possible_patterns("0930 050326")


@pytest.mark.parametrize("text", [None, " ", "N.A.", "None", "nan", "NA", "\\N", "#REF!", "--", "?"])
def test_a_marker_for_a_missing_value_is_recognised(text):
    assert is_missing_marker(text)


@pytest.mark.parametrize(("good_values", "is_missing"), [(["DE", "FR"], False), (["Germany"], True)])
def test_a_marker_is_a_value_among_codes_of_its_form(good_values, is_missing):
    assert is_missing_marker("NA", good_values) == is_missing


@pytest.mark.parametrize(
    ("text", "is_placeholder"), [("01/01/1900", True), ("0000-00-00", True), ("2026-01-01", False)]
)
def test_a_placeholder_date_is_recognised(text, is_placeholder):
    assert is_placeholder_date(text) == is_placeholder


@pytest.mark.parametrize(("text", "numbers"), [("$1,234", {1234, 1.234}), ("12%", {0.12}), ("(7)", {-7}), ("x", set())])
def test_a_spreadsheet_may_take_a_text_for_these_numbers(text, numbers):
    assert guessed_numbers(text) == numbers


def test_a_spreadsheet_may_take_a_code_for_a_day():
    assert (3, 1) in {(moment.month, moment.day) for moment in guessed_moments("MAR1")}


@pytest.mark.parametrize("text", ["-2 kg", "$-2", "(2)", "2-", "1,250.00-", "$60-", "\N{MINUS SIGN}2"])
def test_a_minus_may_stand_before_or_after_an_amount(text):
    assert is_negative(text)


@pytest.mark.parametrize("text", ["2", "980.-", "98,-", "12-34", "A12-"])
def test_other_dashes_are_no_minus(text):
    assert not is_negative(text)
