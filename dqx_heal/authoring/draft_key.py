"""Chooses a dataset's key, if the files show one.

A later row replaces the one with its key, so a wrong key loses rows, while a dataset without a key loses none. Values
cannot tell a row's own id from a reference or a row counter: in one month's payments, each customer may pay once. So a
key must be named as the rows' own id, and no two different rows may share it.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import NamedTuple

import duckdb
import pyarrow as pa

from dqx_heal.authoring.draft_types import ID_NAME, MIN_DESCRIBED_SHARE, words_of
from dqx_heal.authoring.profile import DraftSample, Files, Values
from dqx_heal.sources.names import comparable_name

_CODE_FORM = re.compile(r"[A-Za-z]+[-_/]?0([-_/]0)?")  # such as INV-0042, with each run of digits as 0
_OWN_ID_WORDS = {"id", "key", "uuid", "guid"}  # alone, `no` or `index` may count a file's rows, and `code` may refer


class KeyCounts(NamedTuple):
    rows: int
    distinct: int
    rows_that_share_one: int


@dataclass(frozen=True)
class IdColumn:
    """A column that looks like an id, and is unique in most rows."""

    name: str
    counts: KeyCounts
    is_own: bool  # named as the rows' own id, as `id` is, or `order_no` among orders
    is_key: bool  # it is their own id, and only exact copies of a row share a value


def find_id_column(files: Files, profile: DraftSample, table_names: Sequence[str]) -> IdColumn | None:
    """Return the column that comes nearest to a key. `table_names` are those of the dataset and of its source."""
    shared_names = {" ".join(_name_in_words(name)) for name in files}
    tables = [_name_in_words(name) for name in table_names]
    if len(shared_names) == 1:  # all files are named alike, as orders_1.csv and orders_2.csv are
        tables += map(_name_in_words, shared_names)
    candidates = [name for index, name in enumerate(profile.values) if _looks_like_an_id(name, index, profile)]
    own_ids = [name for name in candidates if is_own_id(name, tables)]
    for name in dict.fromkeys([*own_ids, *candidates]):
        counts = count_keys(files, [name])  # among all rows, since a sample may miss every repeat
        if _is_mostly_unique(counts.distinct, counts.rows):
            is_key = name in own_ids and _only_copies_share_it(name, counts, files, profile)
            return IdColumn(name, counts, name in own_ids, is_key)
    return None


def _is_mostly_unique(distinct: int, rows: int) -> bool:
    """Return whether few enough values repeat for an id. A dirty file repeats some."""
    return distinct >= MIN_DESCRIBED_SHARE * rows


def _looks_like_an_id(name: str, index: int, profile: DraftSample) -> bool:
    values = profile.values[name]
    if not _is_mostly_unique(len(set(values)), len(values)):
        return False
    return bool(ID_NAME.search(name)) or (index == 0 and (counts_the_rows(values) or _are_codes(values)))


def counts_the_rows(values: Values) -> bool:
    """Return whether the column starts as a row counter does."""
    return values[:3] in (["0", "1", "2"], ["1", "2", "3"])


def _are_codes(values: Values) -> bool:
    """Return whether most values are codes of one form, as INV-0042 and INV-7 are."""
    forms = Counter(re.sub(r"\d+", "0", value[:100]) for value in values if value)
    return any(
        rows >= MIN_DESCRIBED_SHARE * len(values) and _CODE_FORM.fullmatch(form) for form, rows in forms.most_common(1)
    )


def _name_in_words(file_name: str) -> list[str]:
    """Return the words of a file's name, without its folders, numbers and extensions."""
    return words_of(PurePath(file_name).name.partition(".")[0])


def is_own_id(column: str, tables: list[list[str]]) -> bool:
    """Return whether the column is a bare `id`, or is named after a table. `tables` has each name as its words."""
    words = words_of(column)
    subject = [word for word in words if not ID_NAME.search(word)]  # ["order"] for `order_no`
    if not subject:
        return len(words) == 1 and words[0] in _OWN_ID_WORDS and not re.search(r"\d", column)
    return any(_is_a_table_of(subject, table) for table in tables)


def _is_a_table_of(subject: list[str], table: list[str]) -> bool:
    """Return whether the table's name ends in the subject: `customer payments` holds payments, and no customers."""
    *qualifiers, noun = subject
    if table == subject:
        return True
    plurals = [f"{noun}s", f"{noun}es", f"{noun.removesuffix('y')}ies"]
    start, end = table[: -len(subject)], table[-len(subject) :]
    names_other_things = any(map(_may_be_plural, start))  # `payments of new customers` holds no customers either
    return not names_other_things and any(end == [*qualifiers, plural] for plural in plurals)


def _may_be_plural(word: str) -> bool:
    """Go by the last letter. That takes `status` for a plural too, so that the user has to name the key."""
    return word.endswith("s")


def _only_copies_share_it(name: str, counts: KeyCounts, files: Files, profile: DraftSample) -> bool:
    """Return whether the rows that share a value of this column are exact copies of each other."""
    if not counts.rows_that_share_one:
        return True
    others = [other for other in profile.values if other != name]
    return count_keys(files, [name], others).distinct == counts.distinct


def count_keys(files: Files, key: Sequence[str], further_columns: Sequence[str] = ()) -> KeyCounts:
    """Count the keys of all rows, together with any further columns. A key that is empty throughout does not count.

    Every file that has the key counts, however it spells its columns and whichever others it lacks.
    """
    columns = [comparable_name(name) for name in [*key, *further_columns]]
    schema = pa.schema({f"part{index}": pa.string() for index in range(len(columns))})
    row_counts: list[int] = []

    def batches() -> Iterator[pa.RecordBatch]:
        for rows in files.values():
            for batch in rows.batches():
                cells = {comparable_name(name): batch[name] for name in batch.column_names}
                if columns[0] in cells:
                    parts = [cells.get(name, pa.nulls(batch.num_rows)) for name in columns]
                    row_counts.append(batch.num_rows)
                    yield from pa.table(parts, schema.names).cast(schema).to_batches()

    with duckdb.connect() as db:
        rows = db.from_arrow(pa.RecordBatchReader.from_batches(schema, batches()))
        keyed = rows.filter(f"coalesce({', '.join(schema.names[: len(key)])}) IS NOT NULL")
        group_by = f"hash({', '.join(schema.names)})"  # a hash takes less memory than the cells
        sizes = keyed.aggregate("count(*) AS size", group_expr=group_by)
        [counts] = sizes.aggregate("count(*), coalesce(sum(size) FILTER (size > 1), 0)").fetchall()
    return KeyCounts(sum(row_counts), *counts)
