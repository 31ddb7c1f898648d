"""Files that only Spark can reach, which are listed by size and time. A dict stands in for Spark and the bucket."""

import gzip
from pathlib import PurePosixPath

import pytest
from deltalake import write_deltalake

from dqx_heal.lakehouse.control.dataset_tables import Tables
from dqx_heal.lakehouse.control.ended_deliveries import DeliveryWithdrawn
from dqx_heal.medallion import deliveries
from dqx_heal.medallion.ingest_records import FilesPlaced
from dqx_heal.sources.files import File
from dqx_heal.values.evidence import IN_DOUBT
from dqx_heal_tests.medallion.helpers import take_files
from dqx_heal_tests.sources.sample_files import project, rows_of

pytestmark = pytest.mark.wired

WRONG, CORRECTED, OTHER = b"id\n1\n", b"id\n2\n", b"id\n3\n"


class Bucket:
    def __init__(self, root):
        self.root = root
        self.view = project(root, {}, source="s3://bucket/in")
        self.rows = []  # of the last ingest
        self.tables = Tables(self.view.project, "t", self.view.session)
        self.contents = {}
        self.uploads = 0
        self.fetches = 0

    def upload(self, name, content):
        self.uploads += 1
        path = f"s3://bucket/in/{name}"
        self.contents[path] = File(path, f"{len(content)}@{self.uploads}"), content

    def list_files(self, source, session):
        return [file for file, _ in self.contents.values()]

    def fetched(self, file, session, folder):
        self.fetches += 1
        copy = folder / f"{self.fetches}-{PurePosixPath(file.path).name}"
        copy.write_bytes(self.contents[file.path][1])
        return File(str(copy), file.digest)

    def ingest(self, is_killed=False):
        """Write what the `bronze` stage would, and return the deliveries. A kill comes just after Bronze's commit."""
        intake = take_files(self.view, self.root)
        self.rows = rows_of(intake)
        self.tables.journal.add(FilesPlaced(deliveries=intake.deliveries, refused=intake.refused_places))
        for rows in intake.spool.tables():
            origins = rows.select(["_source", "_source_digest", "_ingested_at"])
            write_deltalake(self.tables.bronze.location, origins, mode="append")
        if not is_killed and (note := intake.passed_over_note()):
            self.tables.journal.add(note)
        return intake.deliveries


@pytest.fixture
def bucket(tmp_path, monkeypatch):
    bucket = Bucket(tmp_path)
    monkeypatch.setattr(deliveries, "list_files", bucket.list_files)
    monkeypatch.setattr(deliveries, "fetched", bucket.fetched)
    return bucket


@pytest.mark.parametrize("name", ["day1.csv.gz", "archive/day1.csv", "day1.csv"])
@pytest.mark.parametrize(("content", "expected"), [(WRONG, 0), (CORRECTED, 1)], ids=["same", "corrected"])
def test_a_withdrawn_file_comes_back_only_if_it_was_corrected(bucket, name, content, expected):
    bucket.upload("day1.csv", WRONG)
    [delivery] = bucket.ingest()
    bucket.tables.journal.add(DeliveryWithdrawn(delivery=delivery.ingested_at, who="ann"))
    bucket.contents.clear()
    bucket.upload(name, gzip.compress(content) if name.endswith(".gz") else content)
    assert len(bucket.ingest()) == expected
    assert deliveries.find_new_files(bucket.view) == {}


@pytest.mark.parametrize("name", ["day1.csv", "archive/day1.csv"])
def test_a_file_that_an_earlier_release_ingested_stays_out_after_a_second_withdrawal(bucket, monkeypatch, name):
    bucket.upload("day1.csv", WRONG)
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(deliveries.Intake, "_with_content_digest", lambda _, file: file)
        [first] = bucket.ingest()
    bucket.tables.journal.add(DeliveryWithdrawn(delivery=first.ingested_at, who="ann"))
    assert (first.digest, bucket.ingest()) == ("5@1", [])
    bucket.upload(name, WRONG)
    [second] = bucket.ingest()
    bucket.tables.journal.add(DeliveryWithdrawn(delivery=second.ingested_at, who="ann"))
    for again in ("day1.csv", "archive/day1.csv", "backup.csv"):
        bucket.upload(again, WRONG)
    assert bucket.ingest() == []


def test_each_file_is_fetched_once(bucket):
    bucket.upload("day1.csv", WRONG)
    bucket.upload("day2.csv", OTHER)
    assert (len(bucket.ingest()), len(bucket.ingest()), bucket.fetches) == (2, 0, 2)


def test_a_killed_ingest_delivers_no_file_twice(bucket):
    bucket.upload("day1.csv", WRONG)
    assert (len(bucket.ingest(is_killed=True)), len(bucket.ingest())) == (1, 0)
    assert deliveries.find_new_files(bucket.view) == {}


def test_a_file_that_gets_an_earlier_content_back_is_delivered_again(bucket):
    for content in (WRONG, CORRECTED, WRONG):
        bucket.upload("day1.csv", content)
        assert len(bucket.ingest()) == 1


def test_a_refused_file_is_tried_again(bucket):
    bucket.upload("day1.csv.gz", gzip.compress(WRONG)[:-6])
    assert bucket.ingest() == []
    assert list(deliveries.find_new_files(bucket.view)) == ["s3://bucket/in/day1.csv.gz"]


HUNDREDS = b"id,price\n1,750\n2,820\n"


@pytest.fixture
def prices(bucket):
    bucket.view = project(bucket.root, {}, source="s3://bucket/in", schema="id string, price double")
    return bucket


@pytest.mark.parametrize(
    ("content", "expected"),
    [(HUNDREDS, IN_DOUBT), (b"id,price\n", IN_DOUBT), (b"id\n1\n", IN_DOUBT), (b"id,price\n1,2\n2,3\n", "1.500")],
    ids=["unchanged", "emptied", "refused", "corrected"],
)
def test_a_files_numbers_are_evidence_until_another_content_of_it_is_delivered(prices, content, expected):
    prices.upload("day1.csv", HUNDREDS)
    prices.ingest()
    prices.upload("day1.csv", content)
    prices.upload("day2.csv", b"id,price\n3,1.500\n")
    prices.ingest()
    assert prices.rows[-1] == {"id": "3", "price": expected}


def test_an_unchanged_upload_is_evidence_for_an_older_file_that_is_saved_again(prices):
    prices.upload("day1.csv", b"id,price\n3,\n")
    prices.upload("day2.csv", HUNDREDS)
    prices.ingest()
    prices.upload("day1.csv", b"id,price\n3,1.500\n")
    prices.upload("day2.csv", HUNDREDS)
    prices.ingest()
    assert prices.rows == [{"id": "3", "price": IN_DOUBT}]


def test_an_unchanged_upload_does_not_make_its_edited_archive_copy_look_older(bucket):
    bucket.upload("a.csv", WRONG)
    [first] = bucket.ingest()
    bucket.upload("a.csv", WRONG)
    bucket.upload("archive/a.csv", CORRECTED)
    [edited] = bucket.ingest()
    assert (edited.place, edited.previous) == (first.place, first.ingested_at)
