"""The file formats that we read. This package's `__init__.py` says how to add one."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Format:
    suffixes: tuple[str, ...]
    module: str  # imported on first use, since some libraries are slow to import
    needs_seeking: bool = False  # it is not read from start to end, so a compressed file is unpacked first
    has_numbers: bool = False  # it stores numbers as such, and their text always has a decimal point


FORMATS = {
    "csv": Format((".csv", ".tsv", ".psv", ".txt"), "dqx_heal.sources.csv_files"),
    "json": Format((".json", ".jsonl", ".ndjson"), "dqx_heal.sources.json_files", has_numbers=True),
    "parquet": Format((".parquet",), "dqx_heal.sources.parquet_files", needs_seeking=True),
    "workbook": Format((".xlsx", ".xlsm"), "dqx_heal.sources.workbooks", needs_seeking=True, has_numbers=True),
}
FORMAT_OF_SUFFIX = {suffix: name for name, file_format in FORMATS.items() for suffix in file_format.suffixes}
COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst")
