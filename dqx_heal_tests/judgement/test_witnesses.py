"""One value at a time: what merges, what waits, and why. No Spark."""

import re
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dqx_heal.judgement.confidence import Trials
from dqx_heal.judgement.sample import Failing, GoodValues
from dqx_heal.judgement.witnesses.foreign_keys import judge_foreign_key
from dqx_heal.judgement.witnesses.garbling import Damage
from dqx_heal.judgement.witnesses.shifts import Shift
from dqx_heal.model.fix import Diagnosis, Fix
from dqx_heal.model.reasons.words import in_words
from dqx_heal.model.violation import Signature
from dqx_heal_tests.support.bench import Bench, column, listed, matches, present, table, within

WHOLE, DECIMAL, ISO = r"^\d+$", r"^\d+(\.\d+)?$", r"^\d{4}-\d\d-\d\d$"
DAYS = ["2026-01-05", "2026-02-17", "2026-04-30", "2025-11-02"]
FEES = ["41000", "52500", "38000", "67000", "89000"]
SMALL = ["12", "30", "25", "41", "18"]
LARGE = ["104211", "118003", "100950", "127400"]
CENTS, PRICES = r"^\d+\.\d\d$", ["9.99", "14.50", "3.20", "21.00"]


def mended(name, regex, good, bad):
    merged = Bench(column(name, *good, *bad), matches(name, regex)).probed()
    return [merged.get(index, {}).get(name) for index in range(len(good), len(good) + len(bad))]


@pytest.mark.parametrize(
    ("name", "regex", "good", "changes"),
    [
        ("n", WHOLE, SMALL, {" 7\u00a0": "7", "1\u200b9": "19", "'22": "22", '"23"': "23", "24;": "24", "25.0": "25"}),
        ("land", "^[A-Z]{2}$", ["FR"], {"de": "DE", " nl": "NL"}),
        ("sku", r"^[A-Z]{2}-\d{3}$", ["AB-123", "CD-456"], {"ef 789": "EF-789", "GH012": "GH-012"}),
        ("tel", r"^\d{3}-\d{3}-\d{4}$", ["205-555-0101"], {"(205) 555.0199": "205-555-0199"}),
        ("fee", WHOLE, FEES, {"44,000": "44000"}),
        ("fee", WHOLE, FEES, {"61.500": "61500"}),
        ("price", r"^\d+\.\d\d$", ["9.99", "14.50", "3.20"], {"12,50": "12.50"}),
        ("due", ISO, DAYS, {"21/03/2026": "2026-03-21", "30/01/2026": "2026-01-30", "02/03/2026": "2026-03-02"}),
        ("due", ISO, DAYS, {"3 Mar 2026": "2026-03-03", "2026/3/4": "2026-03-04"}),
        ("due", r"^\d\d/\d\d/\d{4}$", ["25/01/2026", "03/02/2026", "11/03/2026"], {"2026-03-04": "04/03/2026"}),
        ("weight_kg", DECIMAL, SMALL, {"7 kg": "7", "8.5 Kilograms": "8.5"}),
        ("room", WHOLE, SMALL, {"Room 14": "14"}),
        ("fee", WHOLE, FEES, {"$44,000": "44000", "$50,000": "50000", "$61,000": "61000", "$72,500": "72500"}),
        ("zip", r"^\d{5}$", ["02134", "02135", "01002", "01003", "02139"], {"2134": "02134"}),
        ("price", r"^\d+\.\d\d$", ["9.99", "14.50", "3.20"], {"12.5": "12.50"}),
        ("size", r"^\d\.\d$", ["1.5", "2.4"], {f"{n}.{n}0": f"{n}.{n}" for n in range(1, 6)}),
        ("fee", WHOLE, FEES, {f"{n},000": f"{n}000" for n in (*range(40, 70), 8, 900)}),
        ("due", ISO, DAYS, {"2026-03-04 00:00:00": "2026-03-04", "2026-3-15": "2026-03-15"}),
        ("due", ISO, DAYS, {"2026-3-4": "2026-03-04", "2026-10-5": "2026-10-05"}),
        ("mail", "^[a-z.@]+$", ["ann@x.com"], {"Jo.Smith@Example.com": "jo.smith@example.com"}),
        ("sku", r"^[A-Z]{2}-\d{3}$", ["AB-123", "CD-456"], {"EF\u2013789": "EF-789"}),
        ("temp_celsius", WHOLE, SMALL, {"20 °C": "20"}),
        ("temp_c", WHOLE, SMALL, {"20 °C": "20"}),
        ("price_cents", WHOLE, SMALL, {"20¢": "20", "35 cents": "35"}),
        ("room_no", WHOLE, SMALL, {"Room 14": "14"}),
        ("change", r"^-?\d+$", SMALL, {"\u221214": "-14"}),
        ("price_usd", CENTS, PRICES, {"12": "12.00", "$15": "15.00", "$7.5": "7.50"}),
        ("fee", WHOLE, LARGE, {"101,102": "101102", "120,000": "120000"}),
        ("due", ISO, DAYS, {"3rd March 2026": "2026-03-03", "Sept. 1st, 2026": "2026-09-01"}),
        ("due", ISO, DAYS, {"Tue, 03 Mar 2026": "2026-03-03", "Friday, March 6, 2026": "2026-03-06"}),
    ],
)
def test_a_lossless_or_witnessed_change_merges(name, regex, good, changes):
    assert mended(name, regex, good, changes) == list(changes.values())


@pytest.mark.parametrize(
    ("name", "regex", "good", "bad"),
    [
        ("due", ISO, DAYS, ["05/06/2026", "21/03/26", "01/01/1900"]),
        ("build", r"^\d\.\d\.\d\d$", ["1.2.10", "2.0.14"], ["2.11.3"]),
        ("seat", WHOLE, ["110", "240", "305"], ["110,111,112", "240 241", "110-111"]),
        ("n", WHOLE, SMALL, ["-12", "(12)", "12-", "<12", "~12", "12+", "12?", "12*", "12k", ".12", "12'", "1.2E+1"]),
        ("age", WHOLE, SMALL, ["20 weeks"]),
        ("cost", WHOLE, SMALL, ["€20"]),
        ("cost", WHOLE, SMALL, [f"{n} refund" for n in range(10, 40)]),
        ("cost", WHOLE, SMALL, [f"{sign}{n}" for n in range(10, 40) for sign in "€£"]),
        ("rate", r"^\d+(\.\d+)?$", ["0.05", "0.07", "0.09"], [f"{n}%" for n in range(3, 12)]),
        ("weight_kg", WHOLE, SMALL, ["20 lb"]),
        ("price_per_kg", WHOLE, SMALL, ["20 kg"]),
        ("zip", r"^\d{5}$", ["52134", "62135", "01002", "71003"], ["2134", "5213412"]),
        ("land", "^[A-Z]{2,4}$", ["FR", "DE"], ["N/A", "null"]),
        ("size", r"^\d+(\.\d+)?$", ["1.5", "2000", "3.25", "1800"], ["1,750"]),
        ("due", ISO, DAYS, ["2026/13/01", "2026/02/30", "2026-03-5", "2026-1-18"]),
        ("due", ISO, DAYS, ["2026-03-04 00:00:00", "2026-03-04 10:30:00"]),
        ("release", r"^\d\.\d$", ["1.2", "2.5", "3.1"], ["1.10", "1.11", "2.20"]),
        ("zip", r"^\d{5}$", ["02134", "02135", "01002", "01003", "02139", "52134"], ["2134"]),
        ("plot", r"^\d\d-\d{5}$", ["12-34567", "11-22334"], ["12.34567"]),
        ("n", WHOLE, SMALL, [":12"]),
        ("due", ISO, DAYS, ["2026/13/03", "2026/25/02", "2026/04/05"]),
        ("due", ISO, DAYS, [f"2026-0{n}-03 (day and month may be swapped)" for n in range(4, 10)]),
        ("cost", WHOLE, SMALL, [f"{n} (shown in €)" for n in range(10, 40)]),
        ("rate", DECIMAL, ["7.5", "8.3", "6"], ["8."]),
        ("state", "^[A-Z]{2}$", ["WV", "WI"] * 30, ["Wv", "Wq"]),
        ("folder", "^[a-z]+$", ["temp", "data"], ["#temp"]),
        ("part", WHOLE, LARGE, ["101,102", "110 111"]),
        ("price_cents", WHOLE, SMALL, [f"${n}" for n in range(20, 30)]),
        ("sales_thousands_usd", WHOLE, SMALL, ["20 USD"]),
        ("price", WHOLE, SMALL, [f"{n}¢" for n in range(20, 30)]),
        ("rate", WHOLE, SMALL, [f"{n}‰" for n in range(20, 30)]),
        ("net_amount", WHOLE, SMALL, ["net 30"]),
        ("temp_c", WHOLE, SMALL, ["20 °F"]),
        ("price", CENTS, [*PRICES, "180.00"], ["320", "9000", "05"]),
        ("due", ISO, DAYS, ["Mon, 03 Mar 2026", "before 3rd March 2026"]),
    ],
)
def test_a_change_that_passes_without_a_witness_waits(name, regex, good, bad):
    assert mended(name, regex, good, bad) == [None] * len(bad)


@pytest.mark.parametrize(
    ("allowed", "value"),
    [
        (["Slovakia", "Austria"], "Slovenia"),
        (["CAP-S", "CAP-XS"], "CAP-XXS"),
        (["Mb", "kB", "GB"], "gB"),
        (["Co", "NO"], "CO"),
        (["MB", "GB"], "Mb"),
        (["mm", "cm"], "Mm"),
        (["Mbps", "Gbps"], "MBps"),
        (["resign", "renew"], "re-sign"),
        (["a.b@x.com", "c@y.org"], "a_b@x.com"),
    ],
)
def test_a_value_that_the_list_lacks_is_no_typo(allowed, value):
    assert Bench(column("v", *allowed * 3, value), listed("v", *allowed)).probed() == {}


def test_camel_case_parts_the_words_of_a_known_value():
    bench = Bench(column("v", "InProgress", "Inprogress", "In Progress", "Done"), listed("v", "In Progress", "Done"))
    assert bench.probed() == {0: {"v": "In Progress"}}


def test_a_respelling_does_not_evade_a_rule_that_only_forbids():
    assert Bench(column("state", "OPEN", "SHUT", "deleted"), matches("state", "^deleted$", negate=True)).probed() == {}


def test_both_readings_of_a_date_are_suggested_with_the_reason_why_it_waits():
    bench = Bench(column("due", *DAYS, "05/06/2026"), matches("due", ISO))
    bench.probed()
    assert {suggestion.cells["due"] for suggestion in bench.suggestions()[4][:2]} == {"2026-06-05", "2026-05-06"}
    assert "nothing settles which" in bench.why_waits(4)


@pytest.fixture
def fee_fix():
    bench = Bench(column("fee", *FEES, "44,000", "61,500"), matches("fee", WHOLE))
    bench.probed()
    [fix] = bench.findings.fixes
    return fix


def test_a_fix_goes_beyond_the_sample_only_to_values_like_those_witnessed(fee_fix):
    assert [fee_fix.result({"fee": v}) for v in ("57,250", "10,000", "1,200,000")] == [{"fee": "57250"}, None, None]


def test_the_confidence_of_a_fix_follows_from_its_witnesses(fee_fix):
    assert fee_fix.confidence == 0.875  # five good values and two failing ones


def test_a_unit_goes_where_the_row_states_it():
    rows = [{"id": str(n), "dose": str(n + 1), "unit": ("mg", "ml")[n % 2]} for n in range(8)]
    rows[0]["dose"], rows[1]["dose"] = "5 mg", "5 mg"
    assert Bench(rows, matches("dose", WHOLE)).probed() == {0: {"dose": "5"}}


def test_a_currency_sign_stays_where_the_row_names_another_currency():
    good = [f"{fee}|{('CAD', 'EUR')[n % 2]}" for n, fee in enumerate(FEES)]
    rows = table("fee|currency", *good, *(f"${n},000|CAD" for n in range(50, 60)), "$61,000|EUR", "$45|CAD")
    assert Bench(rows, matches("fee", WHOLE)).probed() == {n: {"fee": f"{45 + n}000"} for n in range(5, 15)}


def test_a_column_of_single_capitals_states_no_unit():
    rows = table("n|sex", *(f"{n}|{'MF'[int(n) % 2]}" for n in SMALL), "20 m|M")
    assert Bench(rows, matches("n", WHOLE)).probed() == {}


def test_a_unit_stays_where_the_row_contradicts_the_columns_name():
    rows = table("weight_kg|unit", "10|kg", "20|lb", "30|kg", "25|lb", "15|kg", "12 lb|lb")
    assert Bench(rows, matches("weight_kg", WHOLE)).probed() == {}


@pytest.mark.parametrize(
    ("line", "expected"), [("172|40", {5: {"age": "40", "height": "172"}}), ("150|", {}), ("999|40", {})]
)
def test_numbers_change_places_only_where_each_lies_among_the_others_values(line, expected):
    rows = table("age|height", "34|170", "51|182", "28|165", "45|158", "62|175", line)
    assert Bench(rows, within("age", 0, 120), within("height", 100, 999), present("height")).probed() == expected


def test_values_of_any_length_are_swapped_back_by_their_marks():
    good = [f"{name}@x.com|555-010{n}" for n, name in enumerate(["al", "bo", "cyd", "di", "ed"])]
    bench = Bench(table("mail|tel", *good, "555-0106|florence@example.com"), matches("mail", "@"), matches("tel", "-"))
    assert bench.probed() == {5: {"mail": "florence@example.com", "tel": "555-0106"}}


def test_a_value_that_the_list_lacks_is_not_moved_to_a_column_that_happens_to_have_it():
    rows = table("status|sex", *["S|M", "S|F"] * 4, "M|F", "M|M", "M|")
    assert Bench(rows, listed("status", "S"), present("sex")).probed() == {}


@pytest.mark.parametrize(
    ("line", "expected"), [("90|Florence", {5: {"name": "Florence", "age": "90"}}), ("|Unrecorded", {})]
)
def test_any_word_may_be_swapped_back_but_not_moved_into_an_empty_cell(line, expected):
    rows = table("name|age", "Ann|34", "Bob|51", "Cyd|28", "Diana|45", "Ed|52", line)
    assert Bench(rows, matches("name", "^[A-Za-z]+$"), present("name"), matches("age", WHOLE)).probed() == expected


def test_a_shift_is_less_sure_where_the_two_columns_hold_like_values():
    def accuracy(cities):
        bench = Bench(table("city|state", *(f"{city}|{'ABC'[n % 3]}X" for n, city in enumerate(cities))))
        return Shift(bench.sample, "city", "state").trials.accuracy

    assert accuracy(["Salem", "Reno"] * 3) == 1 > accuracy(["Salem", "Reno"] * 2 + ["Salem", "LA"])


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.lists(st.text("019²٣ ,.-$'/%aKİ\\\u200b", max_size=7) | st.just("9" * 400), max_size=12))
def test_no_digit_of_odd_text_changes(values):
    rows = column("n", *values)
    for index, cells in Bench(rows, matches("n", r"^[0-9.]+$")).probed().items():
        assert re.sub("[^1-9]", "", cells["n"]) == re.sub("[^1-9]", "", values[index])


def places():
    return [{"id": str(n), "city": f"Town{'abcdef'[n]}", "state": ("OR", "CA")[n % 2], "note": None} for n in range(6)]


def test_a_value_moves_between_two_flagged_columns():
    rows = [*places(), {"id": "6", "city": "Salem OR", "state": None, "note": None}]
    bench = Bench(rows, matches("city", " [A-Z]{2}$", negate=True), present("state"))
    assert bench.probed() == {6: {"city": "Salem", "state": "OR"}}


@pytest.mark.parametrize(
    ("value", "steps"),
    [
        ("2026-03-04", {"due": [{"op": "swap", "to": "id"}]}),
        ("soon", {"due": [{"op": "move", "to": "note"}]}),
        ("4 Mar 2026", {"due": [{"op": "reformat_date", "from_format": "d MMM yyyy", "to_format": "yyyy-dd-MM"}]}),
        ("2026-25-03x", {"due": [{"op": "reformat_date", "from_format": "yyyy-dd-MM'x'", "to_format": "yyyy-MM-dd"}]}),
        (
            "25/03/2026 cancelled",
            {"due": [{"op": "reformat_date", "from_format": "d/M/yyyy 'cancelled'", "to_format": "yyyy-MM-dd"}]},
        ),
        (
            "25/03/2026 9:30",
            {"due": [{"op": "reformat_date", "from_format": "d/M/yyyy H:mm", "to_format": "yyyy-MM-dd"}]},
        ),
        ("not 2026-03-04", {"due": [{"op": "regexp_extract", "pattern": r"([\d-]+)"}]}),
        ("soon", {"due": [{"op": "map_values", "mapping": {"soon": DAYS[0]}}]}),
        ("soon", {"due": [{"op": "map_values", "mapping": {"soon": None}}]}),
    ],
)
def test_the_model_meets_the_same_witnesses(value, steps):
    rows = [{"id": str(n), "due": day, "note": None} for n, day in enumerate(DAYS)]
    bad = {"id": value, "due": "9"} if "swap" in str(steps) else {"id": "9", "due": value}
    bench = Bench([*rows, bad | {"note": None}], matches("due", ISO))
    assert bench.proposed(steps) == {}
    assert [type(found) for found in bench.findings] == [Diagnosis]


def test_the_model_may_drop_only_an_idle_mark():
    bench = Bench(column("n", *SMALL, "14!", "1!4"), matches("n", WHOLE))
    assert bench.proposed({"n": [{"op": "regexp_replace", "pattern": "!"}]}) == {5: {"n": "14"}}
    assert [bench.findings[0].result({"n": value}) for value in ("77!", "7!7")] == [{"n": "77"}, None]


@pytest.mark.parametrize(
    ("children", "parents", "kind", "expected"),
    [
        ([" C1", "C2 "], ["C1", "C2"], Fix, "without spaces around them"),
        ([" c1", "C2 "], ["C1", "C2"], Fix, "in capitals and without spaces"),
        (["c1 "], ["C1", "C1 "], Diagnosis, "several rows"),
        (["C1"], ["C1 "], Diagnosis, "fix the reference"),
        (["C1 ", "C9"], ["C1"], Diagnosis, "under 95%"),
        (["XK4"], ["xk4", "Tb9Q"], Diagnosis, "case may mean something"),
    ],
)
def test_foreign_keys(children, parents, kind, expected):
    signature = Signature("fk", "fk", "foreign_key", {"ref_columns": ["p"]}, ("c",))
    found = judge_foreign_key(signature, [Failing({"c": v}) for v in children], [(p,) for p in parents], 0.95)
    assert isinstance(found, kind) and expected in in_words(found.evidence if kind is Fix else found.reason, ())


@settings(deadline=None, derandomize=True, database=None)
@given(st.integers(0, 500), st.integers(0, 50))
def test_confidence_is_a_lower_bound_that_grows_with_trials(right, wrong):
    trials = Trials(right, right + wrong)
    assert 0 <= trials.confidence <= trials.accuracy and trials.confidence < 1
    assert Trials(2 * right, 2 * (right + wrong)).confidence >= trials.confidence


@pytest.mark.parametrize(
    ("name", "good", "value", "expected"),
    [
        ("floor", ["1", "2", "3", "7"], "Floor-2", None),
        ("level_no", SMALL, "Level-12", None),
        ("floor", [], "Floor-2", None),
        ("order", LARGE, "Order-104212", "104212"),
        ("order_id", SMALL, "ORDER-14", "14"),
    ],
)
def test_a_dash_after_a_label_is_dropped_only_where_it_can_be_no_sign(name, good, value, expected):
    assert mended(name, r"^-?\d+$", good, [value]) == [expected]


@pytest.mark.parametrize("name", ["discount_pct", "discount"])
def test_a_percent_sign_is_not_dropped_among_fractions(name):
    good = ["0.05", "0.1", "0.15", "0.2", "0.5"]
    assert mended(name, DECIMAL, good, ["0.5%", "0.25%", "0.3%", "0.1%"]) == [None] * 4


def test_a_percent_sign_that_the_name_states_is_dropped_among_percentages():
    assert mended("discount_pct", DECIMAL, ["5", "10", "15", "2", "0.5"], ["0.5%"]) == ["0.5"]


@pytest.mark.parametrize(("lowest", "merges"), [("0.04", True), ("0", False)])
def test_many_percent_signs_among_fractions_are_dropped_only_if_no_hundredth_would_fit(lowest, merges):
    numbers = [f"0.0{n}" for n in range(41, 71) if n % 10]
    results = mended("abv", DECIMAL, [lowest, "0.05", "0.06", "0.09"], [f"{number}%" for number in numbers])
    assert results == (numbers if merges else [None] * len(numbers))


def test_a_short_word_takes_the_case_of_a_listed_one():
    allowed = ["Tea", "Coffee", "Hot Chocolate"]
    assert Bench(column("drink", "tea", *allowed * 3), listed("drink", *allowed)).probed() == {0: {"drink": "Tea"}}


@pytest.mark.parametrize(("name", "expected"), [("net", None), ("net_id", "30")])
def test_a_label_stays_before_a_number_that_is_far_from_the_good_ones_unless_they_identify(name, expected):
    assert mended(name, WHOLE, FEES, ["net 30"]) == [expected]


@pytest.mark.parametrize(
    ("name", "value"), [("size_mb", "20 Mb"), ("size_gb", "20 gigabits"), ("power_mw", "20 mW"), ("dose_mg", "20 Mg")]
)
def test_a_unit_stays_if_letter_case_may_part_it_from_the_named_one(name, value):
    assert mended(name, WHOLE, SMALL, [value]) == [None]


@pytest.mark.parametrize(
    ("name", "unit"),
    [
        ("size_mb", "MB"),
        ("size_mb", "mb"),
        ("size_mb", "megabytes"),
        ("power_mW", "mW"),
        ("power_kw", "kW"),
        ("volume_ml", "mL"),
        ("weight_kg", "Kg"),
        ("weight_kg", "kgs"),
        ("weight_kg", "Kgs"),
        ("weight_kgs", "kg"),
        ("weight_kgs", "KGS"),
        ("WEIGHT_KGS", "kgs"),
        ("price_kgs", "KGS"),
        ("dose_mg", "MG"),
    ],
)
def test_the_named_unit_goes_in_any_case_that_means_the_same(name, unit):
    assert mended(name, WHOLE, SMALL, [f"20 {unit}"]) == ["20"]


def test_a_row_that_states_megabits_does_not_settle_what_the_name_means():
    rows = table("size_mb|unit", *(f"{n}|MB" for n in SMALL), "20 Mb|Mb", "21 MB|MB")
    assert Bench(rows, matches("size_mb", WHOLE)).probed() == {6: {"size_mb": "21"}}


def test_a_fix_that_could_drop_any_sign_covers_only_the_sampled_one():
    bench = Bench(column("price", *PRICES, *(f"€{n}.50" for n in range(5, 20))), matches("price", CENTS))
    bench.proposed({"price": [{"op": "regexp_replace", "pattern": "[^0-9.]"}]})
    assert [bench.findings[0].result({"price": value}) for value in ("€12.75", "$12.75")] == [{"price": "12.75"}, None]


@pytest.mark.parametrize("value", ["44 120", "44'120"])
@pytest.mark.parametrize(
    ("good", "expected"), [([*range(10, 90, 2), 30_000], None), (range(50_000, 90_000, 1000), "44120")]
)
def test_groups_of_digits_join_only_among_numbers_of_that_size(value, good, expected):
    assert mended("n", WHOLE, [*map(str, good)], [value]) == [expected]


@pytest.mark.parametrize(
    ("more", "character"),
    [
        ({"Chicgo": "Chicago"}, "x"),
        ({"Chicgo": "Chicago", "Seatle": "Seattle"}, None),
        ({"Chicqgo": "Chicago", "Seqttle": "Seattle"}, None),
    ],
)
def test_an_overwriting_character_must_be_commoner_than_any_other_damage(more, character):
    originals = {"Bxston": "Boston", "Dxnver": "Denver"} | more
    damage = Damage({"city": list(originals.items())}, {"city": GoodValues(Counter(originals.values()))})
    assert damage.overwriting_character == character
