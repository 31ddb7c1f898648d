"""`DatasetView`: what a function needs to read one dataset."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from pyspark.sql import Column
from pyspark.sql import types as T

from dqx_heal.errors import PlatformError, SettingsError
from dqx_heal.healing.apply.cells import Cells
from dqx_heal.lakehouse.backend.tables import refuse_writes
from dqx_heal.lakehouse.casts import to_text
from dqx_heal.lakehouse.control.dataset_tables import Session, Tables
from dqx_heal.lakehouse.target import FROM_DELIVERY, INGESTED_AT, LINEAGE, RAW, Target
from dqx_heal.lakehouse.text import Types, content_hash, key_text, types_of
from dqx_heal.quality.studio import refuse_shared_quarantine
from dqx_heal.settings.dataset import Dataset
from dqx_heal.settings.playbook import Playbook
from dqx_heal.settings.project import Project
from dqx_heal.sources.references import references_of

if TYPE_CHECKING:
    from dqx_heal.quality.checks import ApprovedChecks

CellByName = Callable[[str], Column]  # gives a row's cell by its column's name


@dataclass(frozen=True)
class DatasetView:
    """One dataset's settings, tables, types and checks. Each is looked up on first use, so an idle run stays cheap.

    It is read-only: writing to its tables raises. A function that writes also takes a `Writer`.
    Call `session()` before building a Column, since any stage may be the first of its process to need Spark.
    """

    project: Project
    name: str
    session: Session
    is_estimate: bool = False  # if so, what a writer puts into the control tables stays in memory
    playbook_file: str | None = None  # in place of the project's playbook for this dataset

    @property
    def dataset(self) -> Dataset:
        return self.project.datasets[self.name]

    @cached_property
    def tables(self) -> Tables:
        tables = Tables(self.project, self.name, self.session, refuse_writes)
        return tables.overlaid() if self.is_estimate else tables

    @cached_property
    def playbook(self) -> Playbook:
        if self.playbook_file:
            return Playbook.read(self.playbook_file)
        return Playbook.load(self.project.path(self.project.playbooks), self.name)

    @cached_property
    def target(self) -> Target:
        if not self.tables.target.exists():
            raise PlatformError(f"The target {self.tables.target.location} does not exist.")
        return Target(self.tables.target, self.dataset.key, LINEAGE if self.dataset.lineage_columns else {})

    @cached_property
    def quarantine_schema(self) -> T.StructType:
        schema = self.tables.quarantine.schema()
        refuse_shared_quarantine(self.tables.quarantine.location, schema.names)
        return schema

    @cached_property
    def types(self) -> Types:
        """The user's columns as the checks saw them, spelt as the target spells them."""
        results = self.dataset.result_columns
        target_spelling = {name.lower(): name for name in self.target.types}
        bookkeeping = {results.errors, results.warnings, RAW, "_dq_info"}
        if FROM_DELIVERY not in target_spelling:
            bookkeeping.add(FROM_DELIVERY)
        types = {
            target_spelling.get(name.lower(), name): kind
            for name, kind in types_of(self.quarantine_schema).items()
            if name not in bookkeeping
        }
        self._require_named_columns(types)
        return types

    def _require_named_columns(self, types: Types) -> None:
        """Refuse settings that do not fit the tables' columns."""
        dataset = self.dataset
        errors_column = dataset.result_columns.errors
        if errors_column not in self.quarantine_schema.names:
            raise SettingsError(f"The quarantine has no column {errors_column}; set result_columns.errors.")
        if clashing := set(types) & set(self.target.lineage):
            raise SettingsError(f"The column {min(clashing)} is also a lineage column; set lineage_columns: false.")
        for name in filter(None, [*dataset.key, dataset.sequence_by]):
            if name not in types or name not in self.target.types:
                raise SettingsError(f"{name} must be a column of both quarantine and target, which have {list(types)}.")
        for name in dataset.sensitive:
            if name not in types and dataset.rename.get(name) not in types:
                raise SettingsError(f"The sensitive column {name} is not one of {list(types)}.")

    @cached_property
    def merged_types(self) -> Types:
        """The columns that a merge writes, with the target's types."""
        return self.target.written(self.types)

    @cached_property
    def checks(self) -> "ApprovedChecks":
        return self.checks_for(self.types)

    def checks_for(self, types: Types) -> "ApprovedChecks":
        """Load the checks for rows of these types. The gate needs this before there is a quarantine."""
        from dqx_heal.quality.checks import approved_checks_for  # importing DQX takes seconds

        references = references_of(self.project, self.name, self.session)
        return approved_checks_for(self.project, self.name, types, self.session, references)

    @cached_property
    def cells(self) -> Cells:
        return Cells(self.types)

    def key_of(self, text: CellByName) -> Column:
        """Return the key of a row whose cells are given as text. A key is a JSON array, such as `["A7","2"]`."""
        return key_text(text, {name: self.target.types[name] for name in self.dataset.key})

    def hash_of(self, value: CellByName) -> Column:
        """Return the content hash of a row whose values have the target's types."""
        types = self.merged_types
        return content_hash(lambda name: to_text(value(name), types[name]), set(types) - {INGESTED_AT})
