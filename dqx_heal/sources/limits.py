"""How much one file may hold. The number of rows has no limit of its own, since they are read in batches."""

from dqx_heal.errors import SourceError

MAX_CELL = 16_000_000  # characters
MAX_ROW = 64_000_000  # characters
MAX_COLUMNS = 4_000
MAX_SEPARATORS = 1_000_000  # in one row of a CSV file, inside quotes too
MAX_JSON_PARTS = 2_000_000  # values, objects and arrays in one JSON object, which is parsed whole
MAX_DEPTH = 50  # objects and arrays inside one another
MAX_WORKBOOK_TEXTS = 200_000_000  # bytes of a workbook's distinct texts and styles, which are held in memory

# Real data packs to a fifth or a fiftieth of its size. A file may unpack to MAX_GROWTH times its size, or to
# ALWAYS_ALLOWED_BYTES if that is more.
MAX_GROWTH = 200
ALWAYS_ALLOWED_BYTES = 400_000_000

BATCH_BYTES = 16_000_000  # of memory, that a reader fills before it yields a batch

# Not limits, but estimates of the memory that a cell takes on top of its text. So even empty cells count.
PYTHON_BYTES_PER_CELL = 60  # as a `str` in a list; counts towards BATCH_BYTES
ARROW_BYTES_PER_CELL = 4  # in an Arrow table; counts towards the size to which a file unpacks


def cell_too_long(where: str) -> SourceError:
    return SourceError(f"{where} has a cell longer than the limit of {MAX_CELL:,} characters.")


def row_too_long(where: str) -> SourceError:
    return SourceError(f"{where} is longer than the limit of {MAX_ROW:,} characters for a row.")


def too_deep(where: str) -> SourceError:
    return SourceError(f"{where} is nested deeper than the limit of {MAX_DEPTH} levels.")


def require_few_columns(count: int) -> None:
    if count > MAX_COLUMNS:
        raise SourceError(f"it has {count:,} columns, and the limit is {MAX_COLUMNS:,}.")


def require_modest_growth(unpacked_bytes: int, file_bytes: int) -> None:
    """Refuse a small file that unpacks to a huge table."""
    limit = max(ALWAYS_ALLOWED_BYTES, MAX_GROWTH * file_bytes)
    if unpacked_bytes > limit:
        raise SourceError(
            f"its cells, the empty ones too, unpack to more than {limit // 1_000_000:,} MB, which is the limit for "
            "a file of this size. Split it, or let Spark read it with `source: {format: ..., path: ...}`."
        )
