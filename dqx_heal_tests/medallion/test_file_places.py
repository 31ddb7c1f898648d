"""The place that a new file gets among earlier ones. No JVM is started."""

import gzip
import zipfile
from datetime import UTC, datetime, timedelta

import pytest

from dqx_heal.medallion.delivery_history import DeliveryHistory
from dqx_heal.medallion.file_places import FilePlacer
from dqx_heal.medallion.ingest_records import Delivery, FilePlace
from dqx_heal.settings.dataset import Dataset
from dqx_heal.sources.files import File, local_files
from dqx_heal_tests.medallion.helpers import take_files
from dqx_heal_tests.sources.sample_files import project

MONDAY = datetime(2026, 3, 2, tzinfo=UTC)
TUESDAY = MONDAY + timedelta(days=1)
TODAY = MONDAY + timedelta(days=9)
FIRST = Delivery(source="in/2026-03-02.csv", digest="first", ingested_at=MONDAY, place=MONDAY, seen_at=MONDAY)
SECOND = Delivery(source="in/2026-03-04.csv", digest="second", ingested_at=TUESDAY, place=TUESDAY, seen_at=TUESDAY)
HISTORY = DeliveryHistory(
    deliveries={MONDAY: FIRST, TUESDAY: SECOND},
    latest={FIRST.source: FIRST, SECOND.source: SECOND},
    kept_places={"in/refused.csv": FilePlace(place=MONDAY, seen_at=MONDAY)},
)


def placer(*names, **settings):
    return FilePlacer(Dataset(source="in", checks="c", **({"key": "id"} | settings)), HISTORY, names, TODAY)


def original_of(name, digest, **settings):
    return placer(name, **settings).find_original(name, File(name, digest))


def plan(name, digest="new", **settings):
    return placer(name, **settings).plan_delivery(name, File(name, digest), TODAY)


@pytest.mark.parametrize("name", ["in/archive/2026-03-02.csv", "in/2026-03-02 (1).csv", "in/Copy of 2026-03-02.csv"])
def test_the_same_bytes_under_a_derived_name_are_a_copy(name):
    assert original_of(name, "first") == FIRST


@pytest.mark.parametrize("key", ["id", "_row_key"])
def test_the_same_bytes_under_a_later_date_are_a_new_file(key):
    assert original_of("in/2026-03-09.csv", "first", key=key) is None
    assert plan("in/2026-03-09.csv", "first", key=key).place == TODAY


def test_the_same_bytes_in_another_partition_are_no_copy():
    assert original_of("in/region=south/2026-03-02.csv", "first") is None


def test_the_same_bytes_under_an_unrelated_name_may_be_a_copy():
    delivery = plan("in/backup.csv", "first")
    assert (delivery.place_is_guess, delivery.place) == (True, MONDAY)


def test_without_a_key_the_same_bytes_under_an_unrelated_name_are_a_copy():
    assert original_of("in/backup.csv", "first", key="_row_key") == FIRST


@pytest.mark.parametrize("name", ["in/2026-03-02.csv", "in/archive/2026-03-02.csv"])
def test_an_edited_file_keeps_its_place(name):
    delivery = plan(name)
    assert (delivery.place, delivery.previous) == (MONDAY, MONDAY)


def test_an_edited_file_is_the_newest_if_the_dataset_says_so():
    delivery = plan("in/2026-03-02.csv", resaved_files="new_delivery")
    assert (delivery.place, delivery.previous) == (TODAY, None)


def test_a_refused_file_keeps_its_place():
    assert plan("in/refused.csv").place == MONDAY


def test_a_backdated_file_stands_between_its_neighbours():
    assert MONDAY < plan("in/2026-03-03.csv").place < TUESDAY


def test_an_old_date_under_another_name_gives_a_guessed_place():
    delivery = plan("in/2026-03-02 fixed.csv")
    assert delivery.place_is_guess
    assert MONDAY < delivery.place < TUESDAY


def test_an_edited_copy_without_a_date_is_placed_after_its_original():
    files = {"in/start.csv": FIRST, "in/update.csv": SECOND}
    name = "in/start (fixed).csv"
    dataset = Dataset(source="in", checks="c", key="id")
    delivery = FilePlacer(dataset, DeliveryHistory(latest=files), [name], TODAY).plan_delivery(name, File(name), TODAY)
    assert delivery.place_is_guess
    assert MONDAY < delivery.place < TUESDAY


def test_an_unseen_archive_of_an_overwritten_file_is_placed_before_it():
    archived = "in/archive/2026-03-02.csv"
    delivery = placer(archived, FIRST.source).plan_delivery(archived, File(archived, "unseen"), TODAY)
    assert delivery.place_is_guess
    assert delivery.place < MONDAY


def test_files_that_have_a_place_are_taken_before_new_ones():
    assert placer("in/a.csv", "in/refused.csv").names_in_order() == ["in/refused.csv", "in/a.csv"]


def placer_after(earlier_files, name, **settings):
    """Return the placer of a new file, after these names and digests came one a day from MONDAY on."""
    history = DeliveryHistory()
    for day, (source, digest) in enumerate(earlier_files):
        time = MONDAY + timedelta(days=day)
        delivery = Delivery(source=source, digest=digest, ingested_at=time, place=time, seen_at=time)
        history.deliveries[time] = history.latest[source] = delivery
    return FilePlacer(Dataset(source="in", checks="c", **({"key": "id"} | settings)), history, [name], TODAY)


def plan_after(earlier_names, name):
    earlier_files = [(source, source) for source in earlier_names]
    return placer_after(earlier_files, name).plan_delivery(name, File(name, "new"), TODAY)


@pytest.mark.parametrize("name", ["day1.csv.gz", "day1.xlsx", "day1.JSON"])
def test_a_file_in_another_format_is_compared_with_the_first(name):
    delivery = plan_after(["day1.csv", "day2.csv"], name)
    assert (delivery.place, delivery.previous, delivery.place_is_guess) == (MONDAY, MONDAY, True)


def test_a_word_after_a_dot_is_no_format():
    assert plan_after(["orders.north.csv"], "orders.south.csv").previous is None


@pytest.mark.parametrize("settings", [{}, {"key": "_row_key"}, {"resaved_files": "new_delivery"}], ids=str)
@pytest.mark.parametrize("packed_name", ["day1.csv.gz", "day1.zip/day1.csv"])
def test_a_file_that_was_only_compressed_is_a_copy(tmp_path, packed_name, settings):
    (tmp_path / "day1.csv").write_text("id\n1\n")
    (tmp_path / "day1.csv.gz").write_bytes(gzip.compress(b"id\n1\n"))
    with zipfile.ZipFile(tmp_path / "day1.zip", "w") as archive:
        archive.writestr("day1.csv", "id\n1\n")
    files = {file.name.removeprefix(f"{tmp_path}/"): file for file in local_files(tmp_path)}
    placer = placer_after([("day1.csv", files["day1.csv"].digest), ("day1.csv", "edited")], packed_name, **settings)
    assert placer.find_original(packed_name, files[packed_name]).ingested_at == MONDAY


def test_a_damaged_archive_is_no_copy(tmp_path):
    (tmp_path / "day1.csv.gz").write_bytes(gzip.compress(b"id\n1\n")[:-6])
    [file] = local_files(tmp_path)
    assert placer_after([("day1.csv", "first")], "day1.csv.gz").find_original("day1.csv.gz", file) is None


@pytest.mark.parametrize(
    "names",
    [
        ["o_2025-12.csv", "o_2026-01.csv", "o_2026-03.csv"],
        ["o_202512.csv", "o_202601.csv", "o_202603.csv"],
        ["o_2025-Q4.csv", "o_2026-Q1.csv", "o_2026-Q2.csv"],
        ["week_52_2025.csv", "week_01_2026.csv", "week_02_2026.csv"],
        ["year=2026/month=8/a.csv", "year=2026/month=9/a.csv", "year=2026/month=10/a.csv"],
        ["o_2026-03-02_0900.csv", "o_2026-03-02_1200.csv", "o_2026-03-02_1700.csv"],
        ["o_20260302T090000.csv", "o_20260302T090030.csv", "o_20260302T170000.csv"],
        ["25.03.2026 09.00.csv", "25.03.2026 12.00.csv", "25.03.2026 17.00.csv"],
    ],
    ids=str,
)
def test_a_late_file_stands_where_its_month_or_time_says(names):
    first, late, last = names
    delivery = plan_after([first, last], late)
    assert (MONDAY < delivery.place < TUESDAY, delivery.place_is_guess) == (True, False)


def test_an_earlier_month_under_another_name_gives_a_guessed_place():
    assert plan_after(["us_2026-03.csv"], "eu_2026-01.csv").place_is_guess


def test_a_lower_number_that_is_no_time_does_not_make_a_file_late():
    assert plan_after(["2026-03-02_store7.csv"], "2026-03-02_store3.csv").place == TODAY


@pytest.mark.parametrize("on_volume", [False, True], ids=["local", "volume"])
@pytest.mark.parametrize(("content", "is_copy"), [(b"id\n1\n", True), (b"id\n2\n", False)], ids=["same", "corrected"])
def test_a_withdrawn_file_that_was_only_compressed_is_a_copy(workspace, tmp_path, on_volume, content, is_copy):
    workspace.volumes = tmp_path
    folder = tmp_path / "c/s/v/in"
    folder.mkdir(parents=True)
    view = project(tmp_path, {}, source="/Volumes/c/s/v/in" if on_volume else str(folder))
    (folder / "day1.csv").write_bytes(b"id\n1\n")
    [withdrawn] = take_files(view, tmp_path).deliveries
    (folder / "day1.csv").unlink()
    (folder / "day1.csv.gz").write_bytes(gzip.compress(content))
    intake = take_files(view, tmp_path, DeliveryHistory(withdrawn={withdrawn.ingested_at: withdrawn}))
    assert (len(intake.passed_over), len(intake.deliveries)) == ((1, 0) if is_copy else (0, 1))
