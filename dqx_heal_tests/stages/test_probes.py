import pytest

from dqx_heal.healing.propose import sampling
from dqx_heal.model.reasons.words import in_words
from dqx_heal.model.suggestion import suggestions_of
from dqx_heal_tests.support.lake import check, regex

STORES = {"s1": "Leeds", "s2": "York", "s3": "Bath"}
AISLES = {"s1": "north", "s2": "south", "s3": "west"}
DAMAGE = {
    1: {"shipped": "25/03/2026"},
    2: {"shipped": "14/03/2026"},
    3: {"shipped": "03/04/2026"},
    4: {"due": "03/04/2026"},
    5: {"weight_kg": "7 kg"},
    6: {"weight_kg": "8.5 Kilograms", "state": "Shipped"},
    7: {"town": None},
    8: {"place": "Fresno CA", "region": None},
    9: {"code": "7731902"},
    10: {"code": "4821"},
    11: {"town": None, "store": "s9", "aisle": "east"},
    12: {"state": "unshipped"},
    13: {"place": "deleted"},
    14: {"state": "shiped"},
    15: {"town": None, "store": "s2", "aisle": "north"},
    16: {"code": "4" * 5_000_000},
}


def good(n):
    store = f"s{n % 3 + 1}"
    row = {"id": n, "shipped": "2026-03-01", "due": "2026-03-01", "weight_kg": "5", "state": "shipped", "store": store}
    return row | {
        "town": STORES[store],
        "aisle": AISLES[store],
        "place": "Salem",
        "region": "CA" if n % 2 else "OR",
        "code": str(48000 + n),
    }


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


def test_the_evidence_mends_exactly_these_rows(healed):
    assert {int(row["original"]["id"]): row["patch"] for row in healed.queue() if row["status"] == "merged"} == {
        1: {"shipped": "2026-03-25"},
        2: {"shipped": "2026-03-14"},
        3: {"shipped": "2026-04-03"},
        5: {"weight_kg": "7"},
        6: {"weight_kg": "8.5", "state": "shipped"},
        7: {"town": "York"},
        8: {"place": "Fresno", "region": "CA"},
    }
    assert {row["status"] for row in healed.queue()} == {"merged", "escalated"}


def test_a_peer_fix_gives_a_sentence_that_a_reviewer_can_check(healed):
    assert in_words(healed.queued(7)["history"][0]["evidence"], ()).startswith(
        "13 of the 13 other rows with aisle 'south' say 'York'"
    )


def test_a_doubtful_vote_stands_as_the_rows_suggestion(healed):
    row = healed.queued(15)
    assert suggestions_of(row)[0].cells["town"] in ("Leeds", "York")
    assert "the wrong cell may be store" in in_words(row["reason"], ())


def test_a_typo_without_a_witness_waits_with_a_suggestion(healed):
    assert suggestions_of(healed.queued(14))[0].cells == {"state": "shipped"}


def test_a_huge_cell_goes_to_a_person_at_once(healed):
    assert "more than 2,000 characters" in in_words(healed.queued(16)["reason"], ())


def test_an_ambiguous_date_offers_both_readings_to_a_person(healed):
    rivals = healed.json("review", "show", "t", "due_valid")["rivals"]
    assert sorted("d/M" in rival["fix"] for rival in rivals[:2]) == [False, True]


def test_a_table_larger_than_the_sample_is_healed_from_fetched_peers_over_several_passes(lake, monkeypatch):
    for limit, cells in {"WAITING_CELLS": 300, "GOOD_CELLS": 900, "ASKING_CELLS": 500, "PEER_CELLS": 1000}.items():
        monkeypatch.setattr(sampling, limit, cells)
    rows = lake.spark.range(3300).selectExpr(
        "id", "100 + id % 60 AS shop", "IF(id < 3000, concat('town', 100 + id % 60), NULL) AS town"
    )
    results = lake.configure([check("town_present", "is_not_null", column="town")]).deliver(rows).heal()
    assert len(results) == 2 and lake.view().tables.queue.counts() == {"merged": 300}
    assert set(lake.target("shop", "town")) == {(shop, f"town{shop}") for shop in range(100, 160)}
