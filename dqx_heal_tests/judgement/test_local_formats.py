"""A format that a column has proven does not reach a row that speaks against it."""

import pytest

from dqx_heal_tests.support.bench import Bench, column, matches, table
from dqx_heal_tests.support.reviewer import Taught

ISO = r"^\d{4}-\d\d-\d\d$"
DAYS = [f"2026-{month:02}-{day:02}" for month in range(1, 7) for day in (3, 19)]
DAY_FIRST = [f"{day}/03/2026" for day in range(13, 25)]


def first_row_becomes(regex, *lines):
    return Bench(table("other|x", *lines), matches("x", regex)).probed().get(0, {}).get("x")


@pytest.mark.parametrize(
    ("country", "witness", "expected"), [("US", "GB", None), ("US", "US", "2026-05-04"), ("FR", "GB", "2026-05-04")]
)
def test_a_date_from_a_country_with_the_other_order_needs_a_witness(country, witness, expected):
    others = [*(f"GB|{day}" for day in DAYS + DAY_FIRST), f"{witness}|25/03/2026"]
    assert first_row_becomes(ISO, f"{country}|04/05/2026", *others) == expected


@pytest.mark.parametrize(("usual", "expected"), [("2026-01-02", None), ("01/22/2026", "2026-05-04")])
def test_a_date_waits_beside_one_in_the_other_order_unless_that_is_its_columns_own(usual, expected):
    assert first_row_becomes(ISO, "03/25/2026|04/05/2026", *(f"{usual}|{day}" for day in DAYS + DAY_FIRST)) == expected


@pytest.mark.parametrize(("country", "expected"), [("US", None), ("DE", "1.25")])
def test_a_decimal_comma_is_not_taken_for_granted_in_a_country_that_groups_by_commas(country, expected):
    good = [f"US|{number}" for number in ("1.5", "2.25", "1200", "950", "3.125", "870.5")]
    commas = [f"DE|{n},5" for n in range(1, 9)]
    assert first_row_becomes(r"^\d+(\.\d+)?$", f"{country}|1,250", *good, *commas) == expected


@pytest.mark.parametrize(("country", "expected"), [("AU", None), ("US", "02105")])
def test_a_code_gains_zeros_only_in_a_country_whose_codes_have_them(country, expected):
    good = [f"US|0{code}" for code in range(2100, 2120)]
    assert first_row_becomes(r"^\d{5}$", f"{country}|2105", "CH|CH-3001", *good) == expected


@pytest.mark.parametrize(("answer", "expected"), [("2026-03-04", None), ("2026-04-03", {"x": "2026-02-05"})])
def test_a_date_waits_once_a_person_has_read_another_in_the_other_order(answer, expected):
    bench = Taught(column("x", "03/04/2026", "05/02/2026", *DAY_FIRST, *DAYS), matches("x", ISO))
    assert bench.answer(0, x=answer).probed().get(1) == expected


def priced(country, sign, name="x"):
    usual = [f"US|{prefix}{number}" for number in range(20, 32) for prefix in ("", sign)]
    return Bench(table(f"country|{name}", f"{country}|{sign}25", *usual), matches(name, r"^\d+$"))


@pytest.mark.parametrize(
    ("country", "sign", "name", "merges"),
    [
        ("MX", "$", "x", False),
        ("CA", "$", "x", False),
        ("EC", "$", "x", True),
        ("MX", "$", "x_usd", True),
        ("DE", "€", "x", True),
    ],
)
def test_a_currency_sign_stays_where_it_may_mean_the_rows_own_unusual_currency(country, sign, name, merges):
    merged = priced(country, sign, name).probed()
    assert (0 in merged, merged[2]) == (merges, {name: "20"})


def test_a_row_that_keeps_its_currency_sign_gets_the_number_as_a_suggestion():
    assert priced("MX", "$").suggested() == {0: {"x": "25"}}


def test_beyond_the_sample_a_sign_is_dropped_in_the_countries_that_do_not_object():
    bench = priced("MX", "$")
    assert len(bench.having(lacks_rows=frozenset(bench.sample.signatures)).probed()) == 12
    assert [fix.other_cells.one_of for fix in bench.findings.fixes] == [{"country": ("", "US")}]


def fix_for_a_large_queue(*lines):
    bench = Bench(table("country|paid|x", *lines), matches("x", ISO))
    bench.having(lacks_rows=frozenset(bench.sample.signatures)).probed()
    [fix] = bench.findings.fixes
    return fix


@pytest.mark.parametrize(
    ("country", "paid", "is_reached"),
    [
        ("GB", "2026-03-25 10:00", True),
        ("FR", "25/03/2026", True),
        ("US", "2026-03-25", False),
        ("JP", "2026-03-25", False),  # the sample shows no such row
        ("GB", "03/25/2026", False),
    ],
)
def test_a_date_format_reaches_the_rows_beyond_the_sample_that_cannot_object(country, paid, is_reached):
    good = [f"{each}|2026-01-02|{day}" for each in ("GB", "FR", "US") for day in DAYS]
    fix = fix_for_a_large_queue(*good, *(f"GB|2026-01-02|{day}" for day in [*DAY_FIRST, "04/05/2026"]))
    assert not fix.tabled
    assert fix.other_cells.admit({"country": country, "paid": paid}) == is_reached
