"""The contract: the columns that every file of a source must have, and their types. Nothing here needs a JVM.

It comes from `schema`, or else from the first delivery. Its columns have the source's names, from before `rename`.

An ingest starts from `current_contract`, and takes its files into a `WorkingContract`. If the `storable_types` of that
differ from `last_recorded_contract`, it writes them to the journal as a `ContractNote`.
"""

import codecs
import json
from collections.abc import Iterable
from dataclasses import dataclass, field

from pyspark.sql import types as T

from dqx_heal.errors import SettingsError, SourceError
from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.ddl import parse_schema
from dqx_heal.lakehouse.target import FROM_DELIVERY, INGESTED_AT, RAW
from dqx_heal.lakehouse.text import Types, types_of
from dqx_heal.medallion.ingest_records import ContractNote
from dqx_heal.medallion.nested_types import merge_types, nulls_as_text, structs_in, unknown_fields
from dqx_heal.quality.check_sources import list_checks, words_in
from dqx_heal.settings.dataset import ROW_KEY, Dataset
from dqx_heal.sources.batches import ReadOptions, require_distinct
from dqx_heal.sources.bronze_rows import BESIDE, NOT_A_ROW, READ_AS
from dqx_heal.sources.names import comparable_name

SOURCE = "_source"
DIGEST = "_source_digest"
BRONZE_COLUMNS = (SOURCE, DIGEST, INGESTED_AT, READ_AS, NOT_A_ROW, BESIDE)  # the columns that Bronze adds to a file's
MAX_COLUMNS_SHOWN = 20


def computed_columns(dataset: Dataset) -> set[str]:
    """Return the columns that the checks see but that ingestion computes, so that no file needs them."""
    columns = set(dataset.transform)
    if dataset.gold and dataset.gate_before == "gold":
        columns.update(dataset.gold.transform)
    if dataset.is_keyless:
        columns.add(ROW_KEY)
    return columns


def _source_name(dataset: Dataset, silver_name: str) -> str:
    return next((old for old, new in dataset.rename.items() if new == silver_name), silver_name)


def _identity_columns(dataset: Dataset) -> dict[str, str]:
    """Return the columns of `key` and `sequence_by` that come from files, each with the setting that names it."""
    settings = dict.fromkeys(dataset.key, "key")
    if dataset.sequence_by:
        settings[dataset.sequence_by] = "sequence_by"
    return {name: setting for name, setting in settings.items() if name not in computed_columns(dataset)}


def declared_types(dataset: Dataset) -> Types:
    """Return the types under `schema`, by the source's names. Raises if they do not suit `key` and `sequence_by`."""
    if not dataset.schema_ddl:
        return {}
    schema = parse_schema(dataset.schema_ddl)
    try:
        require_distinct(schema.names)
    except SourceError as error:
        raise SettingsError(f"schema: {error}") from error
    for name, setting in _identity_columns(dataset).items():
        if name in schema.names:
            continue
        if spellings := [other for other in schema.names if comparable_name(other) == comparable_name(name)]:
            raise SettingsError(f"{setting} names {name!r}, and schema spells it {spellings[0]!r}. Use one spelling.")
        if dataset.new_columns == "ignore":
            raise SettingsError(f"{setting} names {name!r}, which schema lacks.")
    return {_source_name(dataset, name): kind for name, kind in types_of(schema).items()}


def last_recorded_contract(view: DatasetView) -> Types:
    """Return the contract that the last ingest recorded in the journal."""
    note = view.tables.journal.latest(ContractNote)
    fields = [T.StructField.fromJson(json.loads(text)) for text in note.columns.values()] if note else []
    return {field.name: field.dataType for field in fields}


def current_contract(view: DatasetView) -> Types:
    """Return the contract that holds now: the recorded one, overridden by `schema`."""
    declared = declared_types(view.dataset)
    if declared and view.dataset.new_columns == "ignore":
        return declared
    recorded = last_recorded_contract(view)
    return {**recorded, **{name: merge_types(kind, recorded.get(name, kind)) for name, kind in declared.items()}}


def contract_note(contract: Types) -> ContractNote:
    return ContractNote(columns={name: T.StructField(name, kind).json() for name, kind in contract.items()})


@dataclass
class WorkingContract:
    """The contract during one ingest. It checks each file's columns, and may grow with them."""

    dataset: Dataset
    types_so_far: dict[str, T.DataType]  # NullType for a column or field that has had only nulls
    spellings: list[str]  # column names in the checks and in earlier files; the later of two spellings wins
    ignored: dict[str, None] = field(default_factory=dict)  # columns and fields beyond the contract, in order

    def __post_init__(self) -> None:
        self._fixed_columns = set(self.types_so_far)  # declared, or already stored in a table
        self._identity = [_source_name(self.dataset, name) for name in _identity_columns(self.dataset)]

    @classmethod
    def of(cls, view: DatasetView, contract: Types) -> "WorkingContract":
        try:
            codecs.lookup(view.dataset.encoding)
        except LookupError as error:
            raise SettingsError(f"encoding: {view.dataset.encoding} is unknown. Try utf-8 or windows-1252.") from error
        return cls(view.dataset, dict(contract), words_in(list_checks(view.project, view.name, view.session)))

    @property
    def storable_types(self) -> Types:
        """The contract as a table can hold it: what has had only nulls is text."""
        return {name: nulls_as_text(kind) for name, kind in self.types_so_far.items()}

    @property
    def read_options(self) -> ReadOptions:
        """What a reader must know to find the table in a file."""
        expected_columns = [*self._identity, *self.types_so_far, *self.dataset.rename]
        return ReadOptions(self.dataset.encoding, expected_columns, self.dataset.sheet)

    def admit(self, file_types: Types, may_omit: bool = False) -> dict[str, str]:
        """Check a file's columns, update the contract with them, and return the contract's spelling of each header.

        With `may_omit`, as for JSON, a column that the file leaves out is null. Raises SourceError to refuse the file.
        """
        names = self._match_headers(file_types)
        require_distinct(file_types)
        self._require_distinct_after_rename(names.values())
        offered = {names[header]: kind for header, kind in file_types.items() if names[header] != ROW_KEY}
        self._require_columns(offered, may_omit)
        self._update_types(offered, may_omit)
        self.spellings += offered
        self._record_ignored(offered)
        return names

    def _update_types(self, offered: Types, may_omit: bool) -> None:
        # Without `schema`, the first file sets the contract. As JSON may omit columns, its whole first ingest does.
        is_first_ingest = not self._fixed_columns
        is_first_file = not self.types_so_far
        sets_contract = is_first_ingest and (is_first_file or may_omit)
        if sets_contract or self.dataset.new_columns == "add":
            self._grow(offered)
        # A column that had only nulls has no type yet. It takes this file's, even if the contract may not grow.
        untyped = {name for name, kind in self.types_so_far.items() if kind == T.NullType()}
        self.types_so_far |= {name: kind for name, kind in offered.items() if name in untyped}

    def _record_ignored(self, offered: Types) -> None:
        """Add to `ignored` the columns and nested fields that the contract lacks."""
        for name, kind in offered.items():
            for path in unknown_fields(self.types_so_far.get(name), kind, name):
                # In JSON, the names of a sensitive column's fields may themselves be data.
                self.ignored[f"fields of {name}" if path != name and self.dataset.is_sensitive(name) else path] = None

    def _grow(self, offered: Types) -> None:
        """Add the offered columns and nested fields to the contract. Refuse names that differ only in spelling."""
        merged = {
            name: merge_types(self.types_so_far.get(name, kind), kind, may_widen=name not in self._fixed_columns)
            for name, kind in offered.items()
        }
        require_distinct(merged)
        for kind in merged.values():
            for fields in structs_in(kind):
                require_distinct(fields)
        self.types_so_far |= merged

    def _match_headers(self, file_types: Types) -> dict[str, str]:
        """Return the known spelling of each header. One that clashes with a column of ours gains `_in_source`."""
        dataset = self.dataset
        known = {
            comparable_name(name): name
            for name in [*self.spellings, *self._identity, *dataset.rename, *self.types_so_far]
        }
        results = dataset.result_columns
        reserved = (*BRONZE_COLUMNS, RAW, FROM_DELIVERY, results.errors, results.warnings)
        known |= {name: f"{name}_in_source" for name in reserved}
        return {header: known.get(comparable_name(header), header) for header in file_types}

    def _require_distinct_after_rename(self, names: Iterable[str]) -> None:
        """Refuse a file if two of the columns that we take from it would have one name in Silver."""
        takes_new_columns = not self._fixed_columns or self.dataset.new_columns == "add"
        taken = [name for name in names if name in self.types_so_far or takes_new_columns]
        require_distinct(self.dataset.rename.get(name, name) for name in taken)

    def _require_columns(self, offered: Types, may_omit: bool) -> None:
        required = list(self._identity)
        if not may_omit:
            required += [*self.types_so_far, *self.dataset.rename]
        elif not set(self.types_so_far) & set(offered):  # it may omit some columns, but not all
            required += self.types_so_far
        computed = computed_columns(self.dataset)
        if missing := [name for name in dict.fromkeys(required) if name not in offered and name not in computed]:
            raise SourceError(f"it lacks the column {', '.join(missing)}.{self._rename_hint(offered)}")

    def _rename_hint(self, offered: Types) -> str:
        unknown = [name for name in offered if name not in self.types_so_far]
        if not unknown:
            return ""
        if self.dataset.sensitive:  # what we took for the header may be a row of values
            return f" Was it renamed? It has {len(unknown)} other columns."
        return f" Was it renamed? It also has: {', '.join(unknown[:MAX_COLUMNS_SHOWN])}."
