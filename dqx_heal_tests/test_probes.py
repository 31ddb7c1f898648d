from collections import Counter

import pytest
from pyspark.sql import functions as F

from dqx_heal.fixes.affixes import junk_licence, unit_licence
from dqx_heal.fixes.readings import date_reading, number_reading
from dqx_heal.fixes.samples import Failing, Passing, Sample
from dqx_heal.fixes.typos import respelled
from dqx_heal.model.steps import ReformatDate, ReformatNumber
from dqx_heal.model.violation import Signature
from dqx_heal.probes.dependencies import discover_links
from dqx_heal.probes.foreign_key import probe_foreign_key
from dqx_heal.settings.project import Probes
from dqx_heal_tests.lake import check, regex

STORES = {"s1": "Leeds", "s2": "York", "s3": "Bath"}
DAMAGE = {
    1: {"shipped": "25/03/2026"},
    2: {"shipped": "14/03/2026"},
    3: {"shipped": "03/04/2026"},
    4: {"due": "03/04/2026"},
    5: {"weight_kg": "7 kg"},
    6: {"weight_kg": "8.5 Kilos", "state": "shiped"},
    7: {"town": None},
    8: {"place": "San Jose CA", "region": None},
    9: {"code": "7731902"},
    10: {"code": "4821"},
    11: {"town": None, "store": "s9"},
    12: {"state": "unshipped"},
    13: {"place": "deleted"},
}


def good(n):
    store = f"s{n % 3 + 1}"
    row = {"id": n, "shipped": "2026-03-01", "due": "2026-03-01", "weight_kg": "5", "state": "shipped", "store": store}
    return row | {"town": STORES[store], "place": "Salem", "region": "OR", "code": str(48000 + n)}


@pytest.fixture(scope="module")
def healed(shared_lake):
    checks = [
        *[
            check(f"{name}_valid", "is_valid_date", column=name, date_format="yyyy-MM-dd")
            for name in ("shipped", "due")
        ],
        regex("weight_kg", r"^[\d.]+$"),
        check("state_allowed", "is_in_list", column="state", allowed=["'shipped'", "'returned'"]),
        *[check(f"{name}_present", "is_not_null", column=name) for name in ("town", "region")],
        regex("place", " [A-Z]{2}$", negate=True),
        check("live", "sql_expression", expression="place != 'deleted'"),
        regex("code", r"^\d{5}$"),
    ]
    rows = [tuple((good(n) | DAMAGE.get(n, {})).values()) for n in range(1, 41)]
    schema = "id int, " + ", ".join(f"{name} string" for name in list(good(1))[1:])
    shared_lake.configure(checks).deliver(rows, schema).heal()
    return shared_lake


def test_the_evidence_mends_these_rows_and_no_others(healed):
    assert {int(row["original"]["id"]): row["patch"] for row in healed.queue() if row["status"] == "merged"} == {
        1: {"shipped": "2026-03-25"},
        2: {"shipped": "2026-03-14"},
        3: {"shipped": "2026-04-03"},
        5: {"weight_kg": "7"},
        6: {"weight_kg": "8.5", "state": "shipped"},
        7: {"town": "York"},
        8: {"place": "San Jose", "region": "CA"},
    }
    assert {row["status"] for row in healed.queue()} == {"merged", "escalated"}


def test_a_peer_fix_gives_a_sentence_that_a_reviewer_can_check(healed):
    assert healed.queued(7)["history"][0]["evidence"] == "9 of the 9 trusted rows with store s2 have this town"


def test_an_ambiguous_date_offers_both_readings_to_a_person(healed):
    rivals = healed.json("review", "show", "t", "due_valid")["rivals"]
    assert sorted("d/M" in rival["fix"] for rival in rivals) == [False, True]


def test_evaluate_reports_precision_by_source_and_band(healed):
    [result] = healed.json("evaluate", "--rows", 40)
    merged = next(score for score in result["scores"] if score["by"] == "all")
    assert (merged["precision"], result["damaged"]) == (1, 4)
    assert {score["by"] for score in result["scores"]} == {"all", "band", "source"}


@pytest.mark.parametrize(
    ("children", "parents", "expected"),
    [
        ([" C1", "C2 "], ["C1", "C2"], "after trim"),
        ([" c1", "C2 "], ["C1", "C2"], "after upper_trim"),
        (["c1 "], ["C1", "C1 "], "several parents"),
        (["C1"], ["C1 "], "fix the reference"),
        (["C1 ", "C9"], ["C1"], "under 95%"),
    ],
)
def test_foreign_keys(spark, children, parents, expected):
    signature = Signature("fk", "fk", "foreign_key", {"ref_columns": ["p"]}, ("c",))
    sample = Sample(signature, [Failing({"c": value}, 1) for value in children])
    found = probe_foreign_key(sample, spark.range(1).select(F.explode(F.lit(parents)).alias("p")), 0.95)
    assert expected in (getattr(found, "evidence", None) or found.reason)


@pytest.mark.parametrize(
    ("value", "known"),
    [
        ("Iceland", ["Ireland"]),
        ("inactive", ["active"]),
        ("unverifed", ["verifed"]),
        ("10002", ["10001"]),
        ("MSFX", ["MSFT"]),
        ("3x patients", ["0 patients"]),
        ("xarden", ["garden", "warden"]),
        ("A-", ["A"]),
    ],
)
def test_a_neighbour_that_may_mean_something_else_is_no_typo(value, known):
    assert respelled(value, known) is None


def test_a_typo_beside_a_number_leaves_the_number_alone():
    assert respelled("619 paxienxs", ["0 patients", "empty"]) == "619 patients"


def passing(*values):
    return Passing(Counter(values))


@pytest.mark.parametrize(
    ("column", "values", "known", "convincing"),
    [
        ("ounces", ["12 oz.", "16 Ounce"], [], True),
        ("rate", ["0.06%"], ["0.05", "0.07", "0.09"], True),
        ("rate", ["6%"], ["0.05", "0.07", "0.09"], False),
        ("weight", ["5 kg", "6 lb"], ["5", "6", "7"], False),
        ("weight_kg", ["5 lb"], ["5", "6", "7"], False),
    ],
)
def test_a_unit_goes_only_on_evidence(column, values, known, convincing):
    assert (unit_licence(column, values, passing(*known)).confidence >= 0.8) == convincing


def test_an_affix_is_junk_only_on_evidence():
    assert junk_licence("ref", ["X-123", "X-124"], passing("100")).confidence < 0.8
    assert junk_licence("ref", [f"X-{n}" for n in range(100, 130)], passing("100")).confidence >= 0.8
    assert junk_licence("ref", [f"TEST-{n}" for n in range(100, 130)], passing("100")) is None


def test_mixed_date_orders_and_lone_thousands_stay_undecided():
    dates = ["25/03/2026", "26/03/2026", "03/25/2026", "03/04/2026"]
    assert date_reading(ReformatDate(from_format="d/M/yyyy", to_format="yyyy-MM-dd"), dates, dates).undecided == {
        dates[3]
    }
    assert number_reading(ReformatNumber(decimal=","), ["1.500"]).undecided == {"1.500"}
    assert not number_reading(ReformatNumber(decimal=","), ["1.500", "2,5", "1.200,75"]).undecided


def test_a_habit_or_a_constant_is_not_a_dependency():
    rows = [{"who": str(n // 10), "pay": "abc"[(n // 10 + (n % 10 == 0)) % 3], "land": "GB"} for n in range(200)]
    assert discover_links(rows, "pay", [("who",)], Probes()) == discover_links(rows, "land", [("who",)], Probes()) == []
