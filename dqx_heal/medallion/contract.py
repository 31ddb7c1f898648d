"""The schema as a contract between a source and Silver."""

import json
from collections.abc import Iterable

from pyspark.errors import PySparkException
from pyspark.sql import SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from dqx_heal.errors import SettingsError, SourceError, first_line
from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.text import Types, types_of
from dqx_heal.medallion.ingest_records import Contract
from dqx_heal.settings.dataset import Dataset
from dqx_heal.sources.csv_files import plain


def declared_types(spark: SparkSession, dataset: Dataset) -> Types:
    """By Silver's names, that is after `rename`."""
    if not dataset.schema_ddl:
        return {}
    try:
        parsed = spark.range(0).select(F.from_json(F.lit("{}"), dataset.schema_ddl)).schema[0].dataType
    except PySparkException as error:
        raise SettingsError(f"schema: {first_line(error)}") from error
    if not isinstance(parsed, T.StructType):
        raise SettingsError("schema: expected columns with their types, such as `id INT, name STRING`.")
    return types_of(parsed)


def source_names(dataset: Dataset, silver_names: Iterable[str]) -> list[str]:
    original = {new: old for old, new in dataset.rename.items()}
    return [original.get(name, name) for name in silver_names if name not in dataset.transform]


def stored_contract(view: DatasetView) -> Types:
    """By the source's names. The declared schema overrides what the first delivery established."""
    note = view.tables.journal.latest(Contract)
    fields = [T.StructField.fromJson(json.loads(text)) for text in note.columns.values()] if note else []
    original = {new: old for old, new in view.dataset.rename.items()}
    declared = {original.get(name, name): kind for name, kind in declared_types(view.session(), view.dataset).items()}
    if declared and view.dataset.new_columns == "ignore":
        return declared
    return {field.name: field.dataType for field in fields} | declared


def as_note(contract: Types) -> Contract:
    return Contract(columns={name: T.StructField(name, kind).json() for name, kind in contract.items()})


def conform(
    dataset: Dataset, contract: Types, offered: Types, spellings: Iterable[str], label: str
) -> tuple[dict[str, str], Types]:
    """Each offered column's name as we spell it, and the contract after this delivery."""
    known = {plain(name): name for name in [*spellings, *dataset.rename, *contract]}
    names = {name: known.get(plain(name), name) for name in offered}
    if len(set(names.values())) < len(names):
        raise SourceError(f"{label} has two columns that differ only in case or spacing: {list(names)}.")
    required = [
        *contract,
        *dataset.rename,
        *source_names(dataset, [*dataset.key, *filter(None, [dataset.sequence_by])]),
    ]
    computed = dataset.gold.transform if dataset.gold and dataset.gate_before == "gold" else {}
    new = {names[name]: kind for name, kind in offered.items() if names[name] not in contract}
    if missing := [name for name in dict.fromkeys(required) if name not in names.values() and name not in computed]:
        hint = f" Was it renamed? The file also has: {', '.join(new)}." if new else ""
        raise SourceError(f"{label} lacks the column {', '.join(missing)}, so nothing was ingested.{hint}")
    return names, {**contract, **new} if dataset.new_columns == "add" or not contract else contract
