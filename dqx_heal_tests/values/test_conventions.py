"""Which date order or decimal mark a text needs, and which one a change assumes."""

import pytest

from dqx_heal.values.conventions import Convention, assumed_convention, needed_convention
from dqx_heal.values.dates import DAY_FIRST, MONTH_FIRST


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("25/03/2026", Convention(DAY_FIRST, "/")),
        ("12,5 kg", Convention(",")),
        ("04/05/2026", None),
        ("1,250", None),
        ("1,5 to 2,5", None),
    ],
)
def test_a_text_with_one_reading_needs_its_convention(text, expected):
    assert needed_convention(text) == expected


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("04.05.2026", "2026-04-05", Convention(MONTH_FIRST, ".")),
        ("$1,250 each", "1.25", Convention(",")),
        ("-1,250", "-1250", Convention(".")),
        ("1,250", "001250", Convention(".")),
        ("05/05/2026", "2026-05-05", None),
        ("12,5", "12.5", None),
    ],
)
def test_a_change_assumes_a_convention_only_if_the_other_gives_another_value(before, after, expected):
    assert assumed_convention(before, after) == expected


def test_a_result_with_two_readings_is_read_in_the_format_that_wrote_it():
    assert assumed_convention("04/05/2026", "05.04.2026", ("MM.dd.yyyy",)) == Convention(DAY_FIRST, "/")
