"""A grid of text, from a CSV file or a sheet: finding its header, and taking the rows below it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import types as T

from dqx_heal.errors import SourceError
from dqx_heal.model.shapes import shape
from dqx_heal.sources.batches import Batch, Reading, require_distinct
from dqx_heal.sources.limits import BATCH_BYTES, CELL_BYTES, require_few_columns
from dqx_heal.sources.names import plain

HEADER_WITHIN = 50
MAX_HEADER_TIERS = 2  # full rows above the names, such as groups and descriptions
Cells = list[str]
Line = tuple[int, Cells]  # with its number in the file


def extent(cells: Cells) -> int:
    """The number of cells up to the last filled one."""
    return next((index for index in range(len(cells), 0, -1) if cells[index - 1].strip()), 0)


def names_in(cells: Cells) -> set[str]:
    return {plain(cell) for cell in cells if len(cell) < 1000 and cell.strip()}


def header_index(top: Sequence[Cells], wanted: set[str]) -> int | None:
    """The first row with most of the `wanted` names or, if none is wanted, the first as wide as the table."""
    names = [names_in(cells) for cells in top]
    if not any(row & wanted if wanted else row for row in names):
        return None
    if wanted:
        best = max(range(len(top)), key=lambda index: len(names[index] & wanted))
        narrower = (i for i in range(best) if len(names[i]) > 1 and names[i] <= names[best])  # of an earlier export
        return next(narrower, best)
    extents = Counter(extent(cells) for cells, row in zip(top, names, strict=True) if row)
    width = max([width for width, count in extents.items() if count > 1 and width > 1] or extents)
    wide = [index for index, cells in enumerate(top) if extent(cells) >= width]
    return next((index for index in wide if 2 * sum(map(bool, top[index])) > width), wide[0])


def batches(lines: Iterable[Line], reading: Reading) -> Iterator[Batch]:
    """Every filled row below the header. A header that comes again, as in joined exports, names the rows after it."""
    filled = (line for line in lines if (line[1] and line[1][0].strip()) or extent(line[1]))
    top = list(islice(filled, HEADER_WITHIN))
    if not top:
        return
    index = _require_header(top, reading)
    header = _Header(top[index][1], {})
    rows: list[Cells] = []
    size = 0
    for number, cells in chain(top[index + 1 :], filled):
        again = not header.spellings.isdisjoint(cells) and header.comes_again(number, cells, rows[-1:])
        if again or size > BATCH_BYTES:
            yield header.batch(rows)
            rows, size = [], 0
        if again:
            header = _Header(cells, header.types)
            continue
        rows.append(cells if len(cells) == header.width else header.fitted(number, cells))
        size += sum(map(len, cells)) + CELL_BYTES * header.width
    yield header.batch(rows)


def _require_header(top: list[Line], reading: Reading) -> int:
    require_few_columns(max(extent(cells) for _, cells in top))
    index = header_index([cells for _, cells in top], reading.wanted)
    if index is None:
        names, first = ", ".join(islice(dict.fromkeys(reading.expected), 8)), str(top[0][1])[:200]
        raise SourceError(f"its first {HEADER_WITHIN} rows hold no header with {names}. It starts with {first}.")
    if data := _data_above(top, index):
        raise SourceError(f"row {data[0]} looks like data, but stands above the header in row {top[index][0]}.")
    return index


def _data_above(top: list[Line], index: int) -> list[int]:
    """The numbers of the rows above the header that are no titles, as in a file that was sorted with its header."""
    width, below = len(names_in(top[index][1])), [cells for _, cells in top[index + 1 :]]
    full = [number for number, cells in top[:index] if width > 2 and len(list(filter(str.strip, cells))) >= width]
    if len(full) > MAX_HEADER_TIERS:
        return full
    return [number for number, cells in top[:index] if _looks_like_data(cells, width, below)]


def _looks_like_data(cells: Cells, width: int, below: list[Cells]) -> bool:
    values = {place: cell.strip() for place, cell in enumerate(cells) if cell.strip()}
    alike = [any(are_alike(value, row[at]) for row in below if at < len(row)) for at, value in values.items()]
    if len(values) < width:
        return 2 * len(values) > width and alike[0]
    first, numeric = next(iter(values.values())), any(map(_is_number, values.values()))
    return first.isdigit() or alike[0] or (width > 2 and (numeric or any(alike)))


def are_alike(one: str, other: str) -> bool:
    """Whether two cells are the same, or are numbers or codes of one shape."""
    one, other = (text.strip().lower()[:100] for text in (one, other))
    return one == other or ("9" in shape(one) and shape(one) == shape(other))


def _is_number(text: str) -> bool:
    return bool(re.fullmatch(r"-?[\d.,]+", text))


class _Header:
    def __init__(self, cells: Cells, earlier: dict[str, T.DataType]) -> None:
        self.width = extent(cells)
        require_few_columns(self.width)
        require_distinct(cell.strip() for cell in cells if cell.strip())
        known = {plain(name): name for name in earlier}
        self.names = [known.get(plain(cell), cell.strip()) for cell in cells[: self.width]]
        self.plain = names_in(cells)
        self.types = earlier | {name: T.StringType() for name in self.names if name}
        typed = [text for cell in cells for text in (cell, cell.strip()) if text.strip()]
        self.spellings = {form for text in typed for form in (text, text.lower(), text.upper(), text.title())}

    def comes_again(self, number: int, cells: Cells, above: list[Cells]) -> bool:
        """A row that shares only the first name is a header if it stands where the row `above` has a number."""
        names = names_in(cells)
        if self.plain <= names and (len(self.plain) > 1 or len(names) == 1 or len(cells) > self.width):
            return True
        shared = names & self.plain
        mostly = len(shared) > 1 and 2 * len(shared) > len(names) and plain(cells[0]) in shared
        leads = plain(cells[0]) == plain(self.names[0]) != "" and any(re.search(r"\d", row[0]) for row in above)
        if mostly or leads:
            lacking = ", ".join(name for name in self.names if name and plain(name) not in names)
            raise SourceError(f"row {number} is a second header, without {lacking}. Split the file there.")
        return False

    def fitted(self, number: int, cells: Cells) -> Cells:
        """Spreadsheets leave out, or add, empty cells at the end of a row."""
        if (found := extent(cells)) > self.width:
            raise SourceError(
                f"row {number} has {found} cells, and the header has {self.width}. "
                "A value that holds the separator needs quotes, and every column needs a name."
            )
        return cells[: self.width] + [""] * (self.width - len(cells))

    def batch(self, rows: list[Cells]) -> Batch:
        """A column without a name, such as the index that pandas writes, is named for its place if it has values."""
        grid, columns = pa.array(rows, pa.list_(pa.string())), {}
        for index, name in enumerate(self.names):
            cells = pc.list_element(grid, index)
            cells = pc.if_else(pc.equal(cells, ""), None, cells)
            if not name and cells.null_count < len(cells):
                name = f"column_{index + 1}"
                require_distinct([*filter(None, self.names), name])
                self.types = self.types | {name: T.StringType()}
            if name:
                columns[name] = cells
        return Batch(pa.table(columns), self.types)
