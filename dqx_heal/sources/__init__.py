"""Turns files into rows. `reading.read_rows` is the way in.

To add a format, write a module with `read(content, options) -> Iterator[Batch]`, list it in `formats.FORMATS`, and add
a row to docs/sources.md. `read_rows` unpacks the file, refuses names that repeat, and limits the size of all batches
together. The reader itself must keep to these `limits`, as early as it can:

    BATCH_BYTES        Yield a batch once it holds about this much
    MAX_COLUMNS        Call `require_few_columns`
    MAX_CELL, MAX_ROW  Raise `cell_too_long`, and `row_too_long` if it gathers a row from a stream of text
    MAX_DEPTH          Raise `too_deep`, if values can be nested
    MAX_GROWTH         Call `require_modest_growth`, if it unpacks anything before it yields, as a workbook does

A format that is a grid of cells can hand them to `grid.read_grid`, which sees to the first two.
"""
