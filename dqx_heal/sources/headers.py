"""Finds the header among the first lines of a CSV file or a sheet.

`top` is those lines, without the empty ones. `wanted` is the column names that the dataset expects. If there are none,
as in `init`, the layout alone must show the header, which may stand below a title, a preamble or a summary table:

    Sales in March       a title: one cell
    Year,2026            a preamble: labels and their values

    region,total         a summary: a small table of its own
    north,70
    south,50

    id,region,amount     the header
    1,north,30

*Joined exports* are files that were pasted one below another, each with its header. A line's `extent` is its width up
to its last filled cell.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import islice, pairwise

from dqx_heal.errors import SourceError
from dqx_heal.sources.batches import ReadOptions
from dqx_heal.sources.lines import Line, LineCells, are_alike, cell_at, extent, filled_cells, is_number, names_in

HEADER_WITHIN = 50  # filled lines
MAX_FULL_TITLES = 2  # full lines above the names, such as groups and descriptions
_HEADER_AND_TWO_ROWS = 3  # the fewest lines that show a table
MUCH_LONGER = 3  # a table with over this many times the rows of another is not its summary


def find_header(top: Sequence[LineCells], wanted: set[str]) -> int | None:
    """Return the index of the header: the first line with the most `wanted` names.

    If no names are wanted, it is the first line that is as wide as the table.
    """
    names = [names_in(cells) for cells in top]
    if not wanted:
        return _header_by_layout(top) if any(names) else None
    if not any(line_names & wanted for line_names in names):
        return None
    best = max(range(len(top)), key=lambda index: len(names[index] & wanted))
    # In joined exports, an earlier header may have only some of the best one's columns.
    earlier_exports = (index for index in range(best) if len(names[index]) > 1 and names[index].issubset(names[best]))
    return next(earlier_exports, best)


def _header_by_layout(top: Sequence[LineCells]) -> int:
    """Return the index of the header, where no names are known to look for."""
    index = _first_wide_line(top)
    if not _is_all_words(top[index]) and _heads_a_table(top, index + 1):
        index += 1  # a preamble as wide as the table
    # That line may be data that is wider than the header, because of a note or a summary. So look above it too.
    earlier = _first_table_above(top, index)
    return index if earlier is None or _is_a_preamble(top, earlier, index) else earlier


def _first_wide_line(top: Sequence[LineCells]) -> int:
    """Return the index of the first line that is as wide as the table, and has most of its cells filled."""
    widths = Counter(filter(None, map(extent, top)))
    repeated_widths = [width for width, count in widths.items() if count > 1 and width > 1]
    width = max(repeated_widths or widths)  # a width that only one line has may be a note's
    wide = [index for index, cells in enumerate(top) if extent(cells) >= width]
    fewest_names = min(width // 2 + 1, width - 1)  # over half, but one of two will do: an index column has no name
    return next((index for index in wide if len(filled_cells(top[index])) >= fewest_names), wide[0])


def _first_table_above(top: Sequence[LineCells], index: int) -> int | None:
    """Return the index of the first header that starts a table above the given line."""
    return next((at for at in range(index) if _heads_a_table(top, at)), None)


def _heads_a_table(top: Sequence[LineCells], index: int) -> bool:
    """Return whether this line is all words, and the next two are as wide, with numbers in one of its columns."""
    lines = top[index : index + _HEADER_AND_TWO_ROWS]
    if len(lines) < _HEADER_AND_TWO_ROWS:
        return False
    header, *rows = lines
    if not _is_all_words(header) or any(extent(row) < extent(header) for row in rows):
        return False
    return any(all(is_number(cell_at(row, column)) for row in rows) for column in filled_cells(header))


def _is_a_preamble(top: Sequence[LineCells], upper: int, lower: int) -> bool:
    """Return whether the table at `upper` only introduces another at `lower`, which has at least as many rows."""
    below = top[lower + 1 :]
    is_a_header = _is_all_words(top[lower]) and any(is_number(cell) for cells in below[:2] for cell in cells)
    is_a_joined_export = names_in(top[upper]).issubset(names_in(top[lower]))
    upper_rows = lower - upper - 1
    return is_a_header and not is_a_joined_export and len(below) >= upper_rows


def _is_all_words(cells: LineCells) -> bool:
    names = filled_cells(cells)
    return len(names) > 1 and not any(map(is_number, names.values()))


def require_header(top: Sequence[Line], options: ReadOptions) -> int:
    """Return the index of the header. Refuse the file if it has none, or if to go on would lose or misname cells."""
    index = find_header([line.cells for line in top], options.wanted)
    if index is None:
        names = ", ".join(islice(dict.fromkeys(options.expected), 8))
        raise SourceError(
            f"its first {HEADER_WITHIN} rows hold no header with {names}. "
            "Add a row of column names, or check that this file belongs here."
        )
    if not options.wanted:
        index = _skip_summaries(top, index)
    if not options.wanted and _is_like_the_rows_below(top[index].cells, [line.cells for line in top[index + 1 :]]):
        raise SourceError(f"row {top[index].number} looks like data, and not like a header. Add a row of column names.")
    _require_one_header_line(top, index)
    if data := _data_above(top, index):
        raise SourceError(
            f"row {data[0].number} looks like data, but stands above the header in row {top[index].number}. "
            "Move the header to the top."
        )
    return index


def _skip_summaries(top: Sequence[Line], index: int) -> int:
    """Return the index of the main table's header, given the first header. Refuse the file if that is a guess.

    A report may open with a small summary. A lower table with at least two rows takes over if it outweighs that.
    """
    tables = _tables_in(top)
    for start, lower in tables.items():
        upper = tables.get(index)
        if upper and start > index and len(lower) >= _HEADER_AND_TWO_ROWS and _are_different_tables(upper, lower):
            if _outweighs(lower, upper):
                index = start
            elif not _outweighs(upper, lower):
                raise SourceError(
                    f"it has two tables, in rows {upper[0].number} and {lower[0].number}, and either may be a summary. "
                    "Remove one, or name a column that only the other has as the key."
                )
    return index


def _tables_in(top: Sequence[Line]) -> dict[int, list[Line]]:
    """Return the lines of each table, from its header on and without titles, by its header's index."""
    starts = [index for index in range(len(top) - 1) if _opens_a_section(top, index)]
    return {
        start: [line for line in top[start:stop] if len(filled_cells(line.cells)) > 1]
        for start, stop in pairwise([*starts, len(top)])
    }


def _opens_a_section(top: Sequence[Line], index: int) -> bool:
    """Return whether the line is all words, stands at the top or after a gap or a title, and has a row below it."""
    cells, below = top[index].cells, top[index + 1].cells
    is_set_apart = index == 0 or top[index].follows_a_gap or len(filled_cells(top[index - 1].cells)) == 1
    if not (is_set_apart and _is_all_words(cells)):
        return False
    return extent(below) <= extent(cells) and any(is_number(cell_at(below, column)) for column in filled_cells(cells))


def _are_different_tables(one: list[Line], other: list[Line]) -> bool:
    """Return whether two tables differ both in names and in layout. Joined exports, for one, share their names."""
    names, other_names = names_in(one[0].cells), names_in(other[0].cells)
    shares_most_names = 2 * len(names & other_names) > min(len(names), len(other_names))
    return not shares_most_names and _layout(one) != _layout(other)


def _layout(table: list[Line]) -> tuple[int, set[int]]:
    """Return the table's width, and the indexes of the columns that hold digits."""
    cells = (cell for line in table[1:] for cell in enumerate(line.cells))
    return extent(table[0].cells), {column for column, text in cells if any(map(str.isdigit, text))}


def _outweighs(table: list[Line], other: list[Line]) -> bool:
    """Return whether the table is much longer than the other, or is larger one way and no smaller the other way."""
    rows, other_rows = len(table) - 1, len(other) - 1
    more_columns = extent(table[0].cells) - extent(other[0].cells)
    is_larger = rows >= other_rows and more_columns >= 0 and (rows > other_rows or more_columns > 0)
    return is_larger or rows > MUCH_LONGER * other_rows


def _summary_lines(top: Sequence[Line], index: int) -> list[Line]:
    """Return the lines of the other tables that stand above the header."""
    tables = _tables_in(top)
    above = [table for start, table in tables.items() if start < index and index in tables]
    return [line for table in above if _are_different_tables(table, tables[index]) for line in table]


def find_skipped_table(top: Sequence[Line], index: int) -> Line | None:
    """Return the first line of a table that stands above the header, if there is one."""
    first = _first_table_above([line.cells for line in top[:index]], index)
    if first is not None:
        return top[first]
    return next(iter(_summary_lines(top, index)), None)


def _is_like_the_rows_below(cells: LineCells, below: list[LineCells]) -> bool:
    """Return whether the line starts with a number or date like those below, and has numbers where they do."""
    first = cell_at(cells, 0)
    of_its_length = (text for row in below if len(text := cell_at(row, 0)) == len(first))
    if not (first[:1].isdigit() and any(are_alike(first, text) for text in of_its_length)):
        return False
    return all(is_number(text) == is_number(cell_at(below[0], at)) for at, text in filled_cells(cells).items())


def _require_one_header_line(top: Sequence[Line], index: int) -> None:
    width = max(extent(line.cells) for line in top[index : index + 2])
    if len(names_in(top[index].cells)) == width:
        return  # every column has a name of its own
    for upper, lower in [(index, index + 1), (index - 1, index)]:
        if upper >= 0 and lower < len(top) and _are_one_header(top[upper].cells, top[lower].cells):
            raise SourceError(
                f"its header has two rows, {top[upper].number} and {top[lower].number}. "
                "Give each column its whole name in one row."
            )


def _are_one_header(upper: LineCells, lower: LineCells) -> bool:
    """Return whether `upper` names groups of columns, and `lower` the columns within them.

    id,Sales,,Costs,          `Sales` and `Costs` each span two columns
    ,net,gross,net,gross      `id` spans both lines
    """
    names = filled_cells(upper)
    first = min(names)
    if len(names) < 2 and first == 0:
        return False  # a title
    spanned = [
        column
        for column, name in names.items()
        if cell_at(upper, column + 1) in ("", name) and cell_at(lower, column) and cell_at(lower, column + 1)
    ]
    first_name_spans_both = cell_at(lower, first) in ("", names[first])
    lower_repeats_names = len(names_in(lower)) < len(filled_cells(lower))
    is_data = any(map(is_number, lower))
    return bool(spanned) and (first_name_spans_both or (lower_repeats_names and not is_data))


def _data_above(top: Sequence[Line], index: int) -> list[Line]:
    """Return the lines above the header that are no titles, as in a file that was sorted with its header."""
    width = len(names_in(top[index].cells))
    summary = _summary_lines(top, index)
    above = [line for line in top[:index] if line not in summary]
    full_lines = [line for line in above if width > 2 and len(filled_cells(line.cells)) >= width]
    if len(full_lines) > MAX_FULL_TITLES:
        return full_lines
    below = [line.cells for line in top[index + 1 :]]
    return [line for line in above if _looks_like_data(line.cells, width, below)]


def _looks_like_data(cells: LineCells, width: int, below: list[LineCells]) -> bool:
    """Return whether a line above the header is like the rows `below` it. The header has `width` names."""
    values = filled_cells(cells)
    like_its_column = [any(are_alike(value, cell_at(row, column)) for row in below) for column, value in values.items()]
    if len(values) < width:  # a title is short too, so it must fill most columns and start as a row does
        return 2 * len(values) > width and like_its_column[0]
    if values[min(values)].isdigit() or like_its_column[0]:
        return True
    # With only two columns, a number elsewhere proves nothing: `Year,2026` is a preamble.
    return width > 2 and (any(like_its_column) or any(map(is_number, values.values())))
