"""Datasets without a key, whose files are saved again."""

from decimal import Decimal
from types import SimpleNamespace

import pytest

from dqx_heal import api
from dqx_heal.medallion import bronze
from dqx_heal.sources import frames
from dqx_heal_tests.medallion.helpers import HAS_ID, write_files


@pytest.fixture(scope="module")
def days(new_lake):
    """What the target holds after each of four ingests. Ids from 1 are in `grows.csv`, and from 10 in `edited.csv`."""
    lake = new_lake()

    def ingest(files, **settings):
        lake.configure(HAS_ID, source="in", key=["_row_key"], schema="id INT, amount DECIMAL(8,2)", **settings)
        write_files(lake, {name: f"id,amount\n{rows}" for name, rows in files.items()})
        [result] = api.ingest(lake.root)
        rows = sorted(lake.target("id", "amount"))
        grown = [row for row in rows if row[0] < 10]
        return SimpleNamespace(error=result.error, grown=grown, edited=rows[len(grown) :])

    with pytest.MonkeyPatch.context() as patch:  # as for a remote Spark, which gets its rows in parts
        patch.setattr(bronze, "shares_our_disk", lambda _: False)
        patch.setattr(bronze, "SENT_BYTES", 0)
        patch.setattr(frames, "SENT_BYTES", 0)
        first = ingest({"grows.csv": "1,3.50\n1,3.50\n", "edited.csv": "10,100\n11,200\n12,bad\n"})
    changes = {"grows.csv": "2,1\n1,3.5\n1,3.5\n1,3.5\n", "edited.csv": "10,110\n11,200\n"}
    undecided = ingest(changes | {"grows (1).csv": "1,3.50\n1,3.50\n"})
    corrected = ingest({}, resaved_files="correction")
    withdrawn = len(lake.rows(lake.view().tables.removed_keys))
    next_day = ingest({"edited.csv": "11,200\n13,5\n"}, resaved_files="new_delivery")
    return SimpleNamespace(first=first, undecided=undecided, corrected=corrected, withdrawn=withdrawn, next=next_day)


def test_equal_rows_are_separate_rows(days):
    assert days.first.grown == [(1, Decimal("3.5"))] * 2


def test_a_file_that_only_grew_adds_its_new_rows(days):
    assert days.undecided.grown == [(1, Decimal("3.5"))] * 3 + [(2, 1)]


def test_a_file_with_changed_rows_is_refused_by_name(days):
    assert days.undecided.error.startswith("in/edited.csv was not ingested: 2 of the rows")


def test_a_refused_change_leaves_the_target_alone(days):
    assert days.undecided.edited == [(10, 100), (11, 200)]


def test_a_correction_replaces_the_earlier_rows(days):
    assert (days.corrected.error, days.corrected.edited) == (None, [(10, 110), (11, 200)])


def test_a_correction_also_withdraws_a_quarantined_row(days):
    assert days.withdrawn == 2


def test_another_days_file_adds_a_row_that_equals_an_earlier_one(days):
    assert days.next.edited == [(10, 110), (11, 200), (11, 200), (13, 5)]
