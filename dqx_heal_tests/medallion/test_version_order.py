"""Files that are refused, copied, saved again, backdated or named in no clear order, over two days and a heal."""

from datetime import timedelta
from decimal import Decimal
from types import SimpleNamespace

import pytest

from dqx_heal import api
from dqx_heal.medallion import version_order
from dqx_heal.medallion.delivery_history import DeliveryHistory
from dqx_heal.medallion.gate_rows import DELIVERY, KEY, ORDER_IN_DOUBT, RowExpressions, checked_types, small_frame
from dqx_heal_tests.medallion.helpers import HAS_ID, violations, write_files


def csv(*rows):
    return "id;status;amount\n" + "".join(f"{row}\n" for row in rows)


FIRST_DAY = {
    "01-03-2026.csv": csv("1;placed;1.250,75", "2;placed;five", "3;placed;1", "4;placed;1", "4;twice;1"),
    "02-03-2026.csv": "id;state;amount\n10;placed;1\n11;placed;1\n",
    "30-03-2026.csv": csv("20;placed;1"),
    "31-03-2026.csv": csv("30;placed;1"),
    "01-04-2026.csv": csv(*[f"{key};shipped;1" for key in (1, 3, 10, 20, 30, 40)]),
}
SECOND_DAY = {
    "01-03-2026.csv": csv("1;placed;1.250,75", "2;placed;5", "3;mended;1", "4;placed;1"),
    "02-03-2026.csv": csv("10;placed;1", "11;placed;1"),
    "archive/30-03-2026.csv": FIRST_DAY["30-03-2026.csv"],
    "15-03-2026.csv": csv("40;placed;1", "41;placed;1.500"),
    "north.csv": csv("50;placed;1", "51;placed;1", "52;placed;1"),
    "south.csv": csv("50;shipped;1", "51;placed;1"),
}


@pytest.fixture(scope="module")
def days(new_lake):
    lake = new_lake().configure(HAS_ID, source="in", schema="id INT, status STRING, amount DECIMAL(10,2)")
    write_files(lake, FIRST_DAY)
    assert "02-03-2026.csv was not ingested" in api.ingest(lake.root)[0].error
    write_files(lake, SECOND_DAY)
    lake.ingest()
    lake.heal()
    return SimpleNamespace(
        lake=lake,
        status=dict(lake.target("id", "status")),
        amount=dict(lake.target("id", "amount")),
        violations=violations(lake, "id"),
    )


def test_dates_in_names_order_files_that_arrive_together(days):
    assert days.status[30] == "shipped"


def test_an_untouched_row_of_a_resaved_file_is_no_news(days):
    assert (days.status[1], days.lake.statuses(1)) == ("shipped", [])


def test_a_mended_row_of_a_resaved_file_lands(days):
    assert days.amount[2] == 5


def test_a_mended_row_waits_if_a_newer_file_has_its_key(days):
    assert (days.status[3], days.lake.statuses(3)) == ("shipped", ["escalated"])


def test_removing_one_of_two_duplicates_delivers_the_other(days):
    assert days.status[4] == "placed"


def test_a_corrected_file_does_not_replace_newer_rows(days):
    assert (days.status[10], days.lake.statuses(10)) == ("shipped", [])


def test_a_corrected_file_delivers_its_other_rows(days):
    assert days.status[11] == "placed"


def test_a_copy_delivers_nothing(days):
    assert (days.status[20], days.lake.statuses(20)) == ("shipped", [])


def test_a_backdated_file_does_not_replace_newer_rows(days):
    assert (days.status[40], days.status[41]) == ("shipped", "placed")


def test_the_targets_rows_of_the_moved_keys_suffice_to_tie_with_an_older_file(days):
    view = days.lake.view()
    history = DeliveryHistory.load(view)
    backdated = history.latest["in/15-03-2026.csv"]  # its row 41 kept the time of arrival
    move = {
        DELIVERY: history.next_start(),
        KEY: '["41"]',
        ORDER_IN_DOUBT: False,
        version_order._MOVED_TO: backdated.place + timedelta(microseconds=1),
    }
    moves = small_frame(view.session(), [move])
    target_rows = version_order._read_target_rows(view, moves)
    expressions = RowExpressions(view.dataset, checked_types(target_rows))
    tied = version_order._tie_with_rows_of_older_files(view, history, moves, target_rows, expressions)
    assert [row["id"] for row in target_rows.collect()] == [41]
    assert [row[ORDER_IN_DOUBT] for row in tied.collect()] == [True]


def test_different_rows_in_files_of_unknown_order_wait(days):
    assert (days.status.get(50), days.lake.statuses(50)) == (None, ["escalated", "escalated"])


def test_rows_that_need_no_order_land_from_files_of_unknown_order(days):
    assert (days.status[51], days.status[52]) == ("placed", "placed")


def test_the_spelling_that_an_earlier_file_proved_still_counts(days):
    assert days.amount[41] == Decimal(1500)


def test_unchanged_rows_get_the_values_of_a_new_transform(lake):
    lake.configure(HAS_ID, source="in", schema="id INT, qty INT").write("in/stock.csv", "id,qty\n1,1\n2,2\n")
    lake.ingest()
    lake.configure(HAS_ID, source="in", schema="id INT, qty INT", transform={"pairs": "qty * 2"})
    lake.write("in/stock.csv", "id,qty\n1,1\n2,3\n")
    lake.ingest()
    assert lake.target("id", "pairs") == [(1, 2), (2, 6)]
