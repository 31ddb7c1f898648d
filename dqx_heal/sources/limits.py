"""How much one file may hold. Its length is not limited, since it is read in batches."""

from dqx_heal.errors import SourceError

MAX_CELL = 16_000_000  # characters
MAX_ROW = 64_000_000  # characters
MAX_COLUMNS = 4_000
MAX_DEPTH = 50  # objects and arrays inside one another
BATCH_BYTES = 16_000_000
CELL_BYTES = 60  # what Python spends on a cell beside its characters


def cell_too_long(where: str) -> SourceError:
    return SourceError(f"{where} has a cell longer than the limit of {MAX_CELL:,} characters.")


def row_too_long(where: str) -> SourceError:
    return SourceError(f"{where} is longer than the limit of {MAX_ROW:,} characters for a row.")


def too_deep(where: str) -> SourceError:
    return SourceError(f"{where} is nested deeper than the limit of {MAX_DEPTH} levels.")


def require_few_columns(count: int) -> None:
    if count > MAX_COLUMNS:
        raise SourceError(f"it has {count:,} columns, and the limit is {MAX_COLUMNS:,}.")
