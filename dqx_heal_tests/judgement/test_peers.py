"""The row judged whole. No Spark."""

from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dqx_heal.judgement.witnesses.peer_polls import PeerPolls
from dqx_heal.model.reasons.words import in_words
from dqx_heal_tests.support.bench import Bench, agrees, listed, matches, present, table

SHOPS = [
    ("S1", "Ghent", "Korenmarkt", "09-111"),
    ("S2", "Liege", "Rue Neuve", "04-222"),
    ("S3", "Namur", "Rue de Fer", "08-333"),
]
COLUMNS = ("shop", "city", "street", "phone")


def shops(*extra):
    rows = [dict(zip(COLUMNS, shop, strict=True)) for shop in SHOPS * 5]
    return [{"id": str(n)} | row for n, row in enumerate([*rows, *(rows[1] | cells for cells in extra)])]


def without(rows, *columns):
    return [{name: value for name, value in row.items() if name not in columns} for row in rows]


@pytest.fixture
def empty_city():
    return Bench(without(shops({"city": None}), "street", "phone"), present("city"))


def test_peers_fill_an_empty_cell(empty_city):
    assert empty_city.probed() == {15: {"city": "Liege"}}


def test_peers_say_how_often_such_a_vote_is_right(empty_city):
    empty_city.probed()
    [finding] = empty_city.findings.row_fixes
    words = "5 of the 5 other rows with shop 'S2' say 'Liege' (right in 15 of 15 tests)"
    assert in_words(finding.evidence, ()) == words
    assert finding.confidence == 0.923


def test_a_cell_that_points_elsewhere_stops_a_fill():
    bench = Bench(shops({"city": None, "shop": "S1"}), present("city"))
    assert bench.probed() == {} and "shop points elsewhere" in bench.why_waits(15)


def test_the_fix_for_a_wrong_determinant_is_only_suggested():
    bench = Bench(shops({"shop": "S3"}), *(agrees(name, "shop") for name in COLUMNS[1:]))
    assert bench.probed() == {}
    assert bench.suggested() == {15: {"shop": "S2"}}


def test_one_cell_against_one_waits_but_independent_columns_overrule():
    rows = shops({"city": "Namur"})
    assert Bench(without(rows, "street", "phone"), agrees("city", "shop")).probed() == {}
    assert Bench(rows, agrees("city", "shop")).probed() == {15: {"city": "Liege"}}


@pytest.mark.parametrize(
    ("stated", "expected"), [("Li3ge", {15: {"city": "Liege"}}), ("Liegi", {}), ("Liege Nord", {}), ("Lyon", {})]
)
def test_one_determinant_corrects_only_a_garbled_value_that_is_no_name_of_its_own(stated, expected):
    rows = without(shops({"city": stated}), "street", "phone")
    assert Bench(rows, listed("city", "Ghent", "Liege", "Namur")).probed() == expected


@pytest.mark.parametrize("stated", ["-8.00", "-7.00", "8.0 CR", "80.000"])
def test_a_stated_amount_is_never_overruled(stated):
    rows = [row | {"fee": f"{len(row['street']) - 1}.00"} for row in shops({})]
    rows[-1]["fee"] = stated
    assert Bench(rows, matches("fee", r"^\d+\.\d\d$")).probed() == {}


def clinics(last, values=("Prednisone", "TSHIRT-XL", "Gold 2024")):
    lines = [f"c{n}|{'xyz'[n]} street|{value}" for n, value in enumerate(values)]
    return table("clinic|street|item", *lines * 4, *last)


@pytest.mark.parametrize(
    "line",
    [
        *("c0|x street|Prednisolone", "c0|x street|Prednisone2", "c0|x street|cancelled"),
        *("c1|y street|TSHIRT-XXL", "c1|y street|TSHIRT-L", "c2|z street|Gold 2025"),
    ],
)
@pytest.mark.parametrize(
    "rule", [listed("item", "Prednisone", "TSHIRT-XL", "Gold 2024"), matches("item", "(sone|-XL|4)$")]
)
def test_peers_do_not_overrule_a_value_that_may_only_be_beyond_the_rules_reach(line, rule):
    assert Bench(clinics([line]), rule).probed() == {}


@pytest.mark.parametrize(
    ("values", "stated", "reason"),
    [
        (("Iran", "Chile", "Japan"), "Iraq", "the value is itself one of the ISO 3166 countries"),
        (("Gambia", "Chile", "Japan"), "Zambia", "the value is itself one of the ISO 3166 countries"),
        (("tea", "coffee", "juice"), "teea", "short words and codes are easy to confuse"),
    ],
)
def test_a_value_one_letter_from_the_peers_waits_if_it_may_be_true(values, stated, reason):
    bench = Bench(clinics([f"c0|x street|{stated}", f"c1|y street|{values[1][:-1]}"], values), listed("item", *values))
    assert bench.probed() == {13: {"item": values[1]}}
    assert reason in bench.why_waits(12)


def test_a_code_that_looks_like_a_missing_value_is_not_filled():
    rows = clinics(["c0|x street|NA", "c0|x street|N/A"], values=("FR", "IT", "SC"))
    assert Bench(rows, listed("item", "FR", "IT", "SC")).probed() == {13: {"item": "FR"}}


def test_a_price_of_its_own_stands_even_under_a_rule_that_ties_it():
    rows = clinics(["c0|x street|15.00"], values=("20.00", "2.50", "14.00"))
    assert Bench(rows, agrees("item", "clinic")).probed() == {}


def test_a_row_that_differs_where_its_peers_never_do_is_not_filled():
    rows = table("product|kind|total", *["mug|sale|20", "pen|sale|3", "cap|sale|14"] * 4, "mug|refund|", "pen|sale|")
    assert Bench(rows, present("total")).probed() == {13: {"total": "3"}}


def test_two_columns_determine_a_value_together():
    lines = [
        f"{state}|{status}|{100 * n + len(status)}" for n, state in enumerate("ABCD") for status in ("wed", "single")
    ]
    bench = Bench(table("state|status|relief", *lines * 4, "C|wed|"), present("relief"))
    assert bench.probed() == {32: {"relief": "203"}}


@pytest.mark.parametrize(("slips", "merged"), [("bcd", 0), ("bcdefghik", 9)])
def test_a_slip_in_a_short_code_is_corrected_only_where_such_slips_are_rife(slips, merged):
    good = [f"z{n % 9}|{('NY', 'NV', 'TX')[n % 3]}" for n in range(90)]
    lacked = [f"z{n}|NJ" for n in (0, 1, 3, 4, 6)]
    rows = table("zip|state", *good, *(f"z0|N{slip}" for slip in slips), *lacked)
    assert Bench(rows, listed("state", "NY", "NV", "TX")).probed() == {90 + n: {"state": "NY"} for n in range(merged)}


def addresses(random, count):
    """Each zip lies in one state, and most town names in one too."""
    towns = [(f"town{n}", "ABCDEFGH"[n % 8]) for n in range(40)] + [(f"town{n}", "Z") for n in range(6)]
    zips = [(str(10_000 + 7 * n), *towns[n % len(towns)]) for n in range(140)]
    return [
        dict(zip(("id", "zip", "town", "state"), (str(n), *random.choice(zips)), strict=True)) for n in range(count)
    ]


def test_a_place_name_of_several_states_decides_nothing_but_its_zip_does():
    rows = addresses(Random(1), 900)
    shared = next(row for row in rows if row["state"] == "Z")
    rows += [shared | {"state": None}, shared | {"state": None, "zip": "99999"}]
    assert Bench(rows, present("state")).probed() == {900: {"state": "Z"}}


@pytest.mark.parametrize("others", [2, 40])
def test_one_dissenting_row_makes_only_its_own_place_name_ambiguous(others):
    lines = [*["Portland|OR"] * 7, "Portland|ME", *[f"town{n}|S{n % 20}" for n in range(others)] * 6]
    merged = Bench(table("town|state", "Portland|", "town1|", *lines), present("state")).probed()
    assert merged == {1: {"state": "S1"}}


def test_a_place_name_does_not_object_to_peers_that_have_it_too():
    lines = [*["972|Portland|OR"] * 8, *["041|Portland|ME"] * 3, *["733|Austin|TX", "895|Reno|NV"] * 4]
    assert Bench(table("zip|town|state", "041|Portland|", *lines), present("state")).probed() == {0: {"state": "ME"}}


@pytest.mark.parametrize(("peers", "merged"), [(1, {}), (2, {}), (3, {0: {"state": "ME"}})])
def test_an_empty_cell_is_filled_from_three_peers_or_more(peers, merged):
    lines = [*["041|ME"] * peers, *["972|OR", "733|TX", "895|NV"] * 6]
    assert Bench(table("zip|state", "041|", *lines), present("state")).probed() == merged


def test_two_new_cells_against_two_known_ones_may_be_another_entity():
    rows = shops({"street": "Quai Vert", "phone": "04-987"})
    assert Bench(rows, agrees("street", "shop"), agrees("phone", "shop")).probed() == {}


def test_three_independent_cells_overrule_a_lone_value_that_the_list_lacks():
    rule = listed("city", "Ghent", "Liege", "Namur")
    assert Bench(shops({"city": "Zzzz"}), rule).probed() == {15: {"city": "Liege"}}
    assert Bench(without(shops({"city": "Zzzz"}), "phone"), rule).probed() == {}
    assert Bench(shops({"shop": "S9"}), listed("shop", "S1", "S2", "S3")).probed() == {}


def test_a_habit_is_no_dependency():
    rows = [{"id": str(n), "who": str(n // 10), "pays": "abc"[(n // 10 + (n % 20 == 0)) % 3]} for n in range(400)]
    assert Bench([*rows, {"id": "x", "who": "1", "pays": None}], present("pays")).probed() == {}


def test_damage_that_peers_confirm_vouches_for_a_typo_that_has_no_peers():
    rows = shops({"city": "L?ege"}, {"city": "Li?g?"}, {"city": "Lie?e"}, {}, {})
    rows = [row | {"mood": Random(row["id"]).choice(["pleased", "annoyed"])} for row in rows]
    rows[-2]["mood"], rows[-1]["mood"] = "pl?as?d", "pleaded"
    merged = Bench(rows, matches("city", "^[A-Za-z]+$"), listed("mood", "pleased", "annoyed")).probed()
    assert merged[18] == {"mood": "pleased"} and 19 not in merged


def rife_with(damage, *moods):
    """Return a bench in which peers confirm this damage in nine cities, and whose last rows have these moods."""
    cities = "Antwerp Brussels Charleroi Mechelen Ostende Tournai Hasselt Kortrijk Turnhout".split()
    lines = [f"s{n % 9}|{cities[n % 9]}|{Random(n).choice(['pleased', 'annoyed'])}" for n in range(90)]
    lines += [f"s{n}|{damage(city)}|pleased" for n, city in enumerate(cities)]
    lines += [f"s0|Antwerp|{mood}" for mood in moods]
    return Bench(table("shop|city|mood", *lines), listed("city", *cities), listed("mood", "pleased", "annoyed"))


def test_a_scrambled_word_without_peers_merges_only_where_peers_confirm_such_damage():
    moods = ["saeldep", "dnoyean", "yenodna", "ledapse", "content"]
    merged = rife_with(lambda city: city[::-1], *moods).probed()
    assert [merged.get(99 + n, {}).get("mood") for n in range(5)] == ["pleased", "annoyed", "annoyed", "pleased", None]
    assert rife_with(lambda city: city, *moods).probed() == {}


@pytest.mark.parametrize(("rows", "merged"), [(30, {}), (150, {0: {"sex": "male"}})])
def test_a_large_unanimous_group_fills_a_cell_although_other_groups_are_mixed(rows, merged):
    mixed = [f"{role}|{Random(n).choice(['male', 'female'])}" for n in range(60) for role in ("child", "lodger")]
    lines = ["husband|", "child|", *["husband|male"] * rows, *["wife|female"] * 40, *mixed]
    assert Bench(table("role|sex", *lines), present("sex")).probed() == merged


WORDS = st.text("abclx", min_size=3, max_size=7)
SEEDED = st.integers(0, 2**32).map(Random)


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.lists(WORDS, min_size=3, max_size=8, unique=True), st.sampled_from(["none", "fixed", "loose"]), SEEDED)
def test_a_true_value_beyond_the_rules_reach_never_merges_as_another(values, tie, random):
    """The values are few letters apart, and may depend on other columns wholly, partly or not at all."""
    groups = [(f"g{n}", f"name {n * 7}", random.choice(values)) for n in range(random.randint(3, 25))]
    rows = []
    for n in range(random.randint(20, 120)):
        group, name, value = random.choice(groups)
        free = tie == "none" or (tie == "loose" and random.random() < 0.3)
        rows.append({"id": str(n), "group": group, "name": name, "v": random.choice(values) if free else value})
    assert Bench(rows, listed("v", *values[1:])).probed() == {}


def customers(prefix, shared):
    known = [f"{prefix}{101 + n}|Town{letter}" for n, letter in enumerate("abcdefgh") for _ in range(5)]
    return Bench(table("customer|city", f"{shared}|", *[f"{shared}|Leeds"] * 3, *known), present("city"))


@pytest.mark.parametrize(
    ("prefix", "shared"), [("C", "GUEST"), ("C", "unknown"), ("C", "C000"), ("", "0"), ("", "-1"), ("", "99999")]
)
def test_rows_that_share_only_a_placeholder_give_only_a_suggestion(prefix, shared):
    bench = customers(prefix, shared)
    assert bench.probed() == {}
    assert bench.suggested() == {0: {"city": "Leeds"}} and "may stand for nobody" in bench.why_waits(0)


def test_three_rows_of_a_real_customer_fill_a_fourth():
    assert customers("C", "C200").probed() == {0: {"city": "Leeds"}}


def test_a_value_that_is_one_slip_from_another_good_one_is_not_given_the_peers_value():
    bench = Bench(shops({"city": "Namurr"}), agrees("city", "shop"))
    assert bench.probed() == {}


@pytest.mark.parametrize(("rows", "is_overwritten"), [(1, True), (6, False)])
def test_among_many_typos_a_value_that_recurs_as_none_of_them_does_is_a_name_of_its_own(rows, is_overwritten):
    towns = ["Boston", "Denver", "Seattle"]
    good = [f"s{number}|{town}" for number, town in enumerate(towns)] * 80
    typos = [f"s{number}|{town[:3]}{letter}{town[4:]}" for number, town in enumerate(towns) for letter in "qzkjw"]
    lines = [*(f"new{number}|Bolton" for number in range(rows)), *typos, *good]
    merged = Bench(table("shop|city", *lines), listed("city", *towns)).probed()
    assert (0 in merged, merged[rows]) == (is_overwritten, {"city": "Boston"})


def test_the_anchor_is_the_column_that_tells_the_value_as_well_as_the_value_tells_it():
    rows = []
    for flight in range(60):
        time = flight - (flight % 10 == 1)  # a few flights share a time
        slot = time - (time % 10 in (3, 5))  # the time always tells the slot, but some slots have two times
        for site in range(10):
            stated = f"t{time}" if site else f"late{time}"
            rows.append({"id": str(len(rows)), "flight": f"f{flight}", "slot": f"s{slot}", "time": stated})
    bench = Bench(rows, present("time"))
    assert PeerPolls(bench.sample, bench.probes, {}).anchor("time") == ("flight",)


def test_a_stated_unit_is_dropped_although_the_peers_sample_lacks_its_column():
    good = [f"{amount}.50|EUR" for amount in range(10, 70)]
    rows = table("price|currency", *good, "€12.50|EUR", "€14.50|USD", "$21.50|EUR")
    is_price = matches("price", r"^\d+\.\d\d$")
    narrow = Bench(without(rows, "currency"), is_price).sample
    assert Bench(rows, is_price).probed(peer_sample=narrow) == {60: {"price": "12.50"}}
