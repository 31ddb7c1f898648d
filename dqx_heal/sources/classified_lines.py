"""Says what each line below a header is. There are three outcomes:

    A row            It goes on to the checks
    Not a row        It surely is a total, a notice or the like, and stays in Bronze
    A doubtful line  It may be no row, or may be shifted or cut short. It stays a row, and waits for a person

A line is known by its *index* in the batch. Its number in the file is only for messages.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from dqx_heal.errors import SourceError
from dqx_heal.sources.lines import Line, LineCells, OddLine, extent, filled_cells
from dqx_heal.sources.non_data_lines import find_non_data_lines
from dqx_heal.sources.uneven_rows import RowLengths


@dataclass(frozen=True)
class ClassifiedLines:
    """What the lines of one batch are, by index. A line in neither of the first two mappings is an ordinary row."""

    not_rows: dict[int, OddLine]
    doubtful_lines: dict[int, OddLine]
    text_beside: dict[int, str]  # what a line of any kind holds to the right of the header's last column

    def notices(self, lines: Sequence[Line]) -> list[str]:
        """Return what to tell the user about these lines, from the top down."""
        indexes = sorted({*self.not_rows, *self.doubtful_lines, *self.text_beside})
        return [f"row {lines[index].number} {self._describe(index)}" for index in indexes]

    def _describe(self, index: int) -> str:
        if index in self.not_rows:
            return f"is {self.not_rows[index].what}, so it stays in Bronze."
        if index in self.doubtful_lines:
            return f"may be {self.doubtful_lines[index].what}, so it waits for a person."
        return "has a note beside the table. The note stays in Bronze."


class LineClassifier:
    """Classifies the lines of one table, batch by batch. It remembers how many rows it saw, and their lengths."""

    def __init__(self, header: LineCells, is_sheet: bool, verbatim: bool) -> None:
        self._width = extent(header)
        self._is_sheet = is_sheet
        self._verbatim = verbatim
        self._rows_before = 0
        self._row_lengths = RowLengths(header)

    def classify_next_batch(self, lines: Sequence[Line], is_the_end: bool, ends_mid_line: bool) -> ClassifiedLines:
        """Return what each line is. Raises SourceError for a CSV file that is cut off, or has too wide a row."""
        non_data = {} if self._verbatim else find_non_data_lines(lines, self._width, self._rows_before, is_the_end)
        text_beside = self._find_text_beside(lines)
        lone_notes = self._find_lone_notes(lines, text_beside)
        rows = {index: line for index, line in enumerate(lines) if index not in non_data and index not in lone_notes}
        if self._is_sheet:  # its cells cannot shift, and it may have notes beside a row
            uneven_rows: dict[int, OddLine] = {}
        else:
            self._refuse_wide_rows([lines[index] for index in text_beside if index not in non_data])
            uneven_rows = self._row_lengths.find_doubts(rows, last_is_unended=ends_mid_line and len(lines) - 1 in rows)
        self._rows_before += len(rows)

        findings = non_data | lone_notes | uneven_rows
        return ClassifiedLines(
            not_rows={index: finding for index, finding in findings.items() if finding.is_certain},
            doubtful_lines={index: finding for index, finding in findings.items() if not finding.is_certain},
            text_beside=text_beside,
        )

    def _find_text_beside(self, lines: Sequence[Line]) -> dict[int, str]:
        return {
            index: " | ".join(filled_cells(line.cells[self._width :]).values())
            for index, line in enumerate(lines)
            if len(line.cells) > self._width and extent(line.cells) > self._width
        }

    def _find_lone_notes(self, lines: Sequence[Line], text_beside: dict[int, str]) -> dict[int, OddLine]:
        """Return the lines that have text beside the table and none in it, as `,,see below` has under `id,qty`."""
        note = OddLine("a note beside the table")
        return {index: note for index in text_beside if not extent(lines[index].cells[: self._width])}

    def _refuse_wide_rows(self, wide_rows: Sequence[Line]) -> None:
        """Refuse a CSV file in which a row has text beyond the header's last column."""
        if wide_rows:
            line = wide_rows[0]
            raise SourceError(
                f"row {line.number} has {extent(line.cells)} cells, and the header has {self._width}. "
                "A value that holds the separator needs quotes, and every column needs a name."
            )
