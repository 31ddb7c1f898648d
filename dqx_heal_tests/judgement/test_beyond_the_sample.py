"""A veto that comes from the rest of a row also holds for the rows that a pass did not sample."""

from itertools import cycle

import pytest

from dqx_heal.healing.propose.sampling import TakenSample
from dqx_heal.model.fix import Fix
from dqx_heal.model.lesson import Answer
from dqx_heal.model.suggestion import Mark, Suggestion, ValueAnswer
from dqx_heal.stages.probe_results import _unfinished_signatures
from dqx_heal_tests.support.bench import Bench, column, matches, table

ISO = r"^\d{4}-\d\d-\d\d$"
MONEY = r"^\d+\.\d\d$"
PRICES = [f"{number}.50" for number in range(10, 30)]
DAYS = [f"2026-{month:02}-{day:02}" for month in range(1, 7) for day in (3, 19)]
DAY_FIRST = [f"{day}/03/2026" for day in range(13, 25)]


def large(rows, *rules):
    """Return a bench whose waiting rows are a sample of many more."""
    bench = Bench(rows, *rules)
    return bench.having(lacks_rows=frozenset(bench.sample.signatures))


def probed_fixes(bench):
    bench.probed()
    return bench.findings.fixes


def unsampled(fixes, row_id="unsampled", **cells):
    """Return what the fixes make of a row that was not sampled."""
    reaching = [fix for fix in fixes if not fix.tabled and row_id not in fix.except_rows]
    results = (fix.result(cells) for fix in reaching if not fix.other_cells or fix.other_cells.admit(cells))
    return next(filter(None, results), None)


def euros():
    lines = [f"EUR|{sign}{price}" for price in PRICES for sign in ("", "€")]
    return large(table("currency|price_eur", *lines), matches("price_eur", MONEY))


@pytest.mark.parametrize(("currency", "expected"), [("EUR", "12.75"), (None, "12.75"), ("USD", None)])
def test_a_sign_is_dropped_only_where_the_currency_agrees(currency, expected):
    fixed = unsampled(probed_fixes(euros()), currency=currency, price_eur="€12.75")
    assert fixed == (expected and {"price_eur": expected})


def test_the_models_steps_get_the_same_condition():
    bench = euros()
    bench.proposed({"price_eur": [{"op": "strip_prefix", "text": "€"}]})
    assert unsampled(bench.findings, currency="EUR", price_eur="€12.75") == {"price_eur": "12.75"}
    assert unsampled(bench.findings, currency="USD", price_eur="€12.75") is None


def test_the_models_steps_wait_if_no_condition_makes_them_safe():
    lines = ["Germany|Berlin", *["DE|Berlin", "FR|Paris", "IT|Rome", "ES|Madrid", "PT|Lisbon"] * 5]
    rows, rule = table("country|city", *lines), matches("country", "^[A-Z]{2}$")
    steps = {"country": [{"op": "map_values", "mapping": {"Germany": "DE"}}]}
    assert Bench(rows, rule).proposed(steps) == {0: {"country": "DE"}}
    bench = large(rows, rule)
    assert bench.proposed(steps) == {}
    assert not any(isinstance(each, Fix) for each in bench.findings)


def test_an_answer_for_a_value_gets_the_same_condition():
    answer = ValueAnswer(column="price_eur", value="€10.50", replacement="10.50")
    fixes = probed_fixes(euros().told(value_answers=[answer]))
    assert unsampled(fixes, currency="EUR", price_eur="€10.50") == {"price_eur": "10.50"}
    assert unsampled(fixes, currency="USD", price_eur="€10.50") is None


@pytest.mark.parametrize("others", [[], ["MX|20.50"]], ids=["one country is sampled", "two are"])
def test_a_dollar_sign_stays_in_a_mexican_row(others):
    lines = [f"US|{sign}{price}" for price in PRICES for sign in ("", "$")]
    fixes = probed_fixes(large(table("country|x", *lines, *others), matches("x", MONEY)))
    assert unsampled(fixes, country="US", x="$12.75") == {"x": "12.75"}
    assert unsampled(fixes, country="MX", x="$12.75") is None


def test_a_lone_american_date_is_not_read_day_first():
    lines = [f"GB|{day}" for day in [*DAYS, *DAY_FIRST, "04/05/2026"]]
    fixes = probed_fixes(large(table("country|x", *lines), matches("x", ISO)))
    assert unsampled(fixes, country="GB", x="04/05/2026") == {"x": "2026-05-04"}
    assert unsampled(fixes, country="US", x="04/05/2026") is None


def test_a_date_order_gets_its_condition_though_no_sampled_date_has_two_readings():
    steps = {"x": [{"op": "reformat_date", "from_format": "dd/MM/yyyy", "to_format": "yyyy-MM-dd"}]}
    before, after = {"x": "25/03/2026"}, {"x": "2026-03-25"}
    answer = Answer(id="a", label="ann", before=before, after=after, flagged=("x",), steps=steps)
    bench = large(table("country|x", *(f"GB|{day}" for day in DAYS + DAY_FIRST)), matches("x", ISO))
    fixes = probed_fixes(bench.told(answers=[answer]))
    assert unsampled(fixes, country="GB", x="04/05/2026") == {"x": "2026-05-04"}
    assert unsampled(fixes, country="US", x="04/05/2026") is None


def test_a_row_that_was_marked_wrong_holds_back_only_itself():
    bench = large(column("x", *PRICES, *(f"{price} " for price in PRICES)), matches("x", MONEY))
    [signature] = bench.sample.signatures
    wrong = Suggestion(
        row_id="marked", signature=signature, before={"x": "7.25 "}, cells={"x": "7.25"}, kind="format", score=0.5
    )
    fixes = probed_fixes(bench.told(marks=[Mark(suggestions=[wrong], is_right=False)]))
    assert unsampled(fixes, x="7.25 ") == {"x": "7.25"}
    assert unsampled(fixes, "marked", x="7.25 ") is None


@pytest.mark.parametrize(
    ("name", "regex", "good", "bad"),
    [
        ("customer", r"^C\d+$", [f"C{n}" for n in range(30)], [f"C{n} " for n in range(30)]),
        ("sku", r"^[A-Z]{2}\d+$", [f"AB{n}" for n in range(10100, 10400)], [f"ab{n}" for n in range(200, 230)]),
        ("weight_kg", r"^\d+$", [str(n) for n in range(10, 40)], [f"{n} kg" for n in range(10, 40)]),
    ],
)
def test_a_fix_that_no_row_can_contradict_stays_a_plain_transform(name, regex, good, bad):
    lines = [f"{country}|EUR|{value}" for value, country in zip(good + bad, cycle(["GB", "FR", "DE"]))]
    [fix] = probed_fixes(large(table(f"country|currency|{name}", *lines), matches(name, regex)))
    assert (fix.tabled, fix.other_cells) == (False, None)


def test_so_does_a_date_format_in_a_table_without_a_telling_column():
    [fix] = probed_fixes(large(column("x", *DAYS, *DAY_FIRST, "04/05/2026"), matches("x", ISO)))
    assert (fix.tabled, fix.other_cells) == (False, None)


COUNTRIES = ("AT", "BE", "CH", "CZ", "DE", "DK", "ES", "FI", "FR", "GB", "GR", "HU", "IE", "IT", "NL", "NO", "PL", "PT")
COUNTRIES += ("RO", "SE", "SK")


def dollars_beside_a_misplaced_address(countries, *rules):
    """Return a large bench whose first row has an address for its country."""
    lines = [f"US|{sign}{price}" for price in PRICES for sign in ("", "$")]
    good = [f"{country}|20.50" for country in countries]
    rows = table("country|x", "ann@x.com|$12.50", "U.K.|$13.50", *lines, *good)
    return large(rows, matches("x", MONEY), *rules)


@pytest.mark.parametrize(
    ("countries", "rules"),
    [((), [matches("country", "^[A-Z]{2}$")]), (("GB",), [matches("country", "^[A-Z]{2}$")]), (COUNTRIES, [])],
    ids=["one good country", "two", "no rule flags it"],
)
def test_a_waiting_rows_country_is_listed_only_if_it_is_a_known_one(countries, rules):
    [fix] = [fix for fix in probed_fixes(dollars_beside_a_misplaced_address(countries, *rules)) if fix.columns == ["x"]]
    assert fix.other_cells.one_of == {"country": ("", *sorted({"US", "U.K.", *countries}))}


def test_a_waiting_rows_currency_is_listed_only_if_it_is_a_known_one():
    lines = [f"EUR|{sign}{price}" for price in PRICES for sign in ("", "€")]
    rows = table("currency|price_eur", "ann@x.com|€12.50", "euro|€13.50", *lines)
    [fix] = probed_fixes(large(rows, matches("price_eur", MONEY)))
    assert fix.other_cells.one_of == {"currency": ("", "EUR", "euro")}


@pytest.mark.parametrize("is_large", [True, False], ids=["the next pass is sampled too", "it is whole"])
def test_a_sampled_row_that_the_condition_leaves_out_is_fixed_in_the_next_pass(is_large):
    bench = dollars_beside_a_misplaced_address(COUNTRIES)
    signatures = bench.sample.lacks_rows
    merged = bench.having(lacks_values=signatures).probed()  # sampling puts a partly sampled rule into both
    assert 0 not in merged
    taken = TakenSample(bench.sample, is_whole=False, covered=frozenset(), too_long=frozenset())
    assert _unfinished_signatures(taken, bench.sample, bench.findings.fixes) == signatures

    healed = [row for row in bench.sample.waiting if int(row.row_id) in merged]
    bench.having(healed_before={"x": [row.cells["x"] for row in healed]})
    bench.having(lacks_rows=signatures if is_large else frozenset())
    bench.wait([row for row in bench.sample.waiting if row not in healed])
    assert bench.probed() == {0: {"x": "12.50"}}
