"""Reading a dataset's new files into rows that are ready for Bronze. Files on this machine need no JVM.

Each new file ends in one of three ways:

    Taken        It becomes a delivery
    Passed over  It is empty, a copy of another file, or only uploaded again. It is not read again until it changes
    Refused      It cannot be read, or breaks the contract

A file's digest is a hash of its bytes. A remote file, which only Spark can reach, is listed as `size@time`. That stands
in for the digest until the file is fetched.
"""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path

import pyarrow as pa
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from dqx_heal.errors import SourceError, first_line
from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.control.records import MOMENT
from dqx_heal.lakehouse.session import from_environment
from dqx_heal.lakehouse.target import INGESTED_AT
from dqx_heal.lakehouse.text import Types, column, row_as_text, types_of
from dqx_heal.medallion.contract import DIGEST, SOURCE, WorkingContract
from dqx_heal.medallion.delivery_history import DeliveryHistory
from dqx_heal.medallion.file_places import FilePlacer
from dqx_heal.medallion.ingest_records import Delivery, FilePlace, PassedOver
from dqx_heal.medallion.spark_errors import describe_error
from dqx_heal.medallion.spelling_evidence import earlier_evidence
from dqx_heal.model.progress import announce
from dqx_heal.settings.dataset import SparkSource
from dqx_heal.sources.bronze_rows import bronze_batches
from dqx_heal.sources.conventions import ColumnEvidence, ColumnSpelling, conventions_of
from dqx_heal.sources.files import File, digest_of, format_of, is_local
from dqx_heal.sources.frames import Spool, as_pattern, fetched, list_files
from dqx_heal.sources.names import comparable_name
from dqx_heal.sources.reading import Rows, read_rows

# Between the `_ingested_at` of files that arrive together. It leaves room to place a backdated file between them.
FILE_SPACING = timedelta(milliseconds=1)


def find_new_files(view: DatasetView, history: DeliveryHistory | None = None) -> dict[str, File]:
    """Return the source's files whose present content has not been read, by their names in Bronze."""
    digests = (history or DeliveryHistory.load(view)).last_read_digests
    files = list_files(view.project.path(str(view.dataset.source)), view.session)
    files_by_name = {file.name.removeprefix(f"{view.project.root}/"): file for file in files}
    return {name: file for name, file in files_by_name.items() if digests.get(name) != file.digest}


@dataclass
class Intake:
    """Collects the deliveries of one ingest. Their rows go to `spool`, or to `frames` if Spark reads them itself."""

    view: DatasetView
    contract: WorkingContract
    start: datetime  # the `_ingested_at` of the first file
    spool: Spool
    history: DeliveryHistory = field(default_factory=DeliveryHistory)
    frames: list[DataFrame] = field(default_factory=list)
    deliveries: list[Delivery] = field(default_factory=list)
    passed_over: dict[str, str] = field(default_factory=dict)  # the digest, by file
    original_by_copy: dict[str, datetime] = field(default_factory=dict)  # the original's `ingested_at`, by file
    refused: dict[str, str] = field(default_factory=dict)  # the cause, by file
    refused_places: dict[str, FilePlace] = field(default_factory=dict)  # of files that are refused for the first time
    notices: dict[str, list[str]] = field(default_factory=dict)  # about lines that are no rows, by file
    replacing: set[str] = field(default_factory=set)  # files whose earlier content, if any, gives way in this ingest
    spelling_evidence: dict[str, ColumnEvidence] | None = None  # by column; None until it is counted
    listed_digests: dict[str, str] = field(default_factory=dict)  # `size@time`, by remote file
    local_copies: dict[str, File] = field(default_factory=dict)  # so that no file is fetched twice

    @property
    def taken(self) -> list[str]:
        """The names of the files that become deliveries, oldest first."""
        return [delivery.source for delivery in self.deliveries]

    def take_files(self, files: dict[str, File], max_batches: int | None = None) -> None:
        """Read the files, or only their first `max_batches`. One that is refused does not hold up the others."""
        files = self._without_unchanged_uploads(files)
        placer = FilePlacer(self.view.dataset, self.history, files, self.start)
        self.replacing = set(files)
        for index, name in enumerate(placer.names_in_order()):
            announce(f"{self.view.name}: reading {name}", index, len(files))
            file = files[name]
            if original := placer.find_original(name, file, self._fetch):
                self.passed_over[name] = file.digest
                self.original_by_copy[name] = original.ingested_at
            else:
                delivery = placer.plan_delivery(name, file, self.start + index * FILE_SPACING)
                try:
                    if self._take_file(delivery, file, max_batches):
                        placer.remember(delivery)
                    else:
                        self.passed_over[name] = file.digest
                except SourceError as error:
                    self.refuse(delivery, str(error))
            if name in self.history.latest and (name in self.passed_over or name in self.refused):
                self.replacing.remove(name)  # its earlier content stays in force, and is evidence again
                self.spelling_evidence = None

    def passed_over_note(self) -> PassedOver | None:
        """Return the note that keeps later ingests from reading these files again, if one is needed."""
        done = [*self.passed_over, *self.taken]
        digests = self.passed_over | {name: self.listed_digests[name] for name in done if name in self.listed_digests}
        end = max((delivery.ingested_at for delivery in self.deliveries), default=self.start)
        return PassedOver(at=end, digests=digests, originals=self.original_by_copy) if digests else None

    def take_snapshot(self, source: SparkSource) -> None:
        """Read a Spark source whole, if its content has changed. It counts as one file that is saved again."""
        options = {option: from_environment(value) for option, value in source.options.items()}
        reader = self.view.session().read.format(source.format).options(**options)
        name = f"{source.format}:{source.path or source.options.get('dbtable', self.view.name)}"
        try:
            rows = reader.load(self.view.project.path(source.path) if source.path else None)
            digest = _content_digest(rows)
            if digest != self.history.last_read_digests.get(name):
                placer = FilePlacer(self.view.dataset, self.history, [name], self.start)
                self._take_frame(placer.plan_delivery(name, File(name, digest), self.start), rows)
        except (PySparkException, SourceError) as error:
            raise SourceError(f"Cannot take the source {name}: {describe_error(self.view.dataset, error)}") from None

    def refuse(self, delivery: Delivery, cause: str) -> None:
        """Leave a file and its copies out of this ingest. It keeps its place in the order for when it is corrected."""
        name = delivery.source
        self.refused[name] = cause
        self.notices.pop(name, None)
        if name not in self.history.kept_places and name not in self.history.latest:
            self.refused_places[name] = FilePlace(place=delivery.place, seen_at=delivery.seen_at)
        self.deliveries = [other for other in self.deliveries if other.source != name]
        copies = [copy for copy, original in self.original_by_copy.items() if original == delivery.ingested_at]
        for copy in copies:
            del self.original_by_copy[copy]
            del self.passed_over[copy]

    def _without_unchanged_uploads(self, files: dict[str, File]) -> dict[str, File]:
        """Pass over the remote files that have the bytes of their last delivery, and return the other files."""
        changed = {}
        for index, (name, file) in enumerate(files.items()):
            if not file.has_content_digest:
                announce(f"{self.view.name}: fetching {name}", index, len(files))
                self.listed_digests[name] = file.digest
                file = self._with_content_digest(file)
            if name in self.listed_digests and file.digest == self.history.last_delivered_digests.get(name):
                self.passed_over[name] = file.digest
            else:
                changed[name] = file
        return changed

    def _take_file(self, delivery: Delivery, file: File, max_batches: int | None) -> bool:
        """Read one file into this ingest, and return whether it had any rows."""
        partition = file.partition(self.view.project.path(str(self.view.dataset.source)))
        if _is_remote_parquet(file):
            return self._take_frame(delivery, self._read_remote_parquet(file, partition))
        local_file = self._fetch(file) if format_of(file.name) else file
        rows = read_rows(local_file, self.contract.read_options, self.spool.folder, partition, max_batches)
        self.notices[delivery.source] = rows.notices
        if rows.count:
            self._take_rows(delivery, rows)
        return bool(rows.count)

    def _fetch(self, file: File) -> File:
        if file.name not in self.local_copies:
            self.local_copies[file.name] = fetched(file, self.view.session, self.spool.folder)
        return self.local_copies[file.name]

    def _with_content_digest(self, file: File) -> File:
        """Return the file with the digest of its bytes, if reading it would fetch them anyway."""
        if format_of(file.name) and not _is_remote_parquet(file):
            # A file that cannot be fetched is refused when it is read.
            with suppress(SourceError), Path(self._fetch(file).path).open("rb") as content:
                return File(file.path, digest_of(content))
        return file

    def _take_rows(self, delivery: Delivery, rows: Rows) -> None:
        column_by_header = self.contract.admit(rows.types, may_omit=rows.format == "json")
        contract_types = self.contract.storable_types
        types = {header: contract_types[name] for header, name in column_by_header.items() if name in contract_types}
        conventions = self._find_conventions(rows, column_by_header, types)
        for batch in bronze_batches(rows, column_by_header, types, conventions):
            cells = dict(zip(batch.column_names, batch.columns, strict=True))
            for name, value in _origin_columns(delivery).items():
                cells[name] = pa.repeat(pa.scalar(value, MOMENT if name == INGESTED_AT else None), batch.num_rows)
            self.spool.add(pa.table(cells))
        evidence = {column_by_header[header]: convention.evidence for header, convention in conventions.items()}
        self.deliveries.append(delivery.model_copy(update={"spelling_evidence": evidence}))

    def _find_conventions(
        self, rows: Rows, column_by_header: dict[str, str], types: Types
    ) -> dict[str, ColumnSpelling]:
        """Work out how the file spells numbers and dates, from its own values and those of earlier files."""
        if self.spelling_evidence is None:
            self.spelling_evidence = self._count_evidence()
        earlier = {header: self.spelling_evidence.get(column_by_header[header], ColumnEvidence()) for header in types}
        conventions = conventions_of(rows, types, earlier)
        for header, convention in conventions.items():
            self.spelling_evidence[column_by_header[header]] = earlier[header] + convention.evidence
        return conventions

    def _count_evidence(self) -> dict[str, ColumnEvidence]:
        """Add up the evidence of earlier ingests, and of the files that this one has taken so far."""
        totals = earlier_evidence(self.history, self.replacing)
        for delivery in self.deliveries:
            for name, evidence in delivery.spelling_evidence.items():
                totals[name] = totals.get(name, ColumnEvidence()) + evidence
        return totals

    def _read_remote_parquet(self, file: File, partition: dict[str, str | None]) -> DataFrame:
        try:
            rows = self.view.session().read.parquet(as_pattern(file.path))
            headers = set(map(comparable_name, rows.columns))
        except PySparkException as error:
            raise SourceError(f"it cannot be read: {first_line(error)}") from error
        added = {
            name: F.lit(value).cast("string")
            for name, value in partition.items()
            if comparable_name(name) not in headers
        }
        return rows.withColumns(added) if added else rows

    def _take_frame(self, delivery: Delivery, rows: DataFrame) -> bool:
        """Add rows that Spark has read to this ingest, and return whether there were any."""
        if rows.isEmpty():
            return False
        column_by_header = self.contract.admit(types_of(rows.schema))
        cells = [column(header).alias(name) for header, name in column_by_header.items()]
        origin = [F.lit(value).alias(name) for name, value in _origin_columns(delivery).items()]
        self.frames.append(rows.select(*cells, *origin))
        self.deliveries.append(delivery)
        return True


def _is_remote_parquet(file: File) -> bool:
    """Whether Spark reads the file where it is, so that its bytes never come to this machine."""
    return file.path.lower().endswith(".parquet") and not is_local(file.path)


def _origin_columns(delivery: Delivery) -> dict[str, str | datetime]:
    return {SOURCE: delivery.source, DIGEST: delivery.digest, INGESTED_AT: delivery.ingested_at}


def _content_digest(rows: DataFrame) -> str:
    """Return a digest of all rows, which does not depend on their order."""
    row_hash = F.xxhash64(F.to_json(row_as_text(types_of(rows.schema))))
    return str(rows.agg(F.sum(row_hash.cast("decimal(38,0)"))).collect()[0][0])
