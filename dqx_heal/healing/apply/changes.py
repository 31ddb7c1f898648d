"""Applying any number of fixes to queue rows, with a few SELECTs.

Each violation takes the first fix that covers it. A cell takes one fix per pass, so a second fix for the same cell
waits until the row has been checked again. A fix's rank is its index in the list of fixes.

Most fixes are transforms, which become SQL here. A *tabled* fix has had its new cells worked out for each row, and they
are joined in from a table of patches.

Say fix 0 is `trim` then `upper` on `country`, and fix 1 is another fix for the same rule. The SELECTs are:

    Level 0      For each fix, whether it may be tried on the row
    Levels 1, 2  The cell after the first step of each fix, then after the second
    Level 3      For the rule, the rank of the first fix that changes the cell: 0, 1, or -1 for none
    Last         `changes`, with that fix's history entry, and `next_patch`

The SQL is built as text, in few SELECTs and with barriers (see `with_barrier`), to keep Spark's planning fast.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from dqx_heal.healing.apply.cells import Cells, with_our_columns, with_user_names
from dqx_heal.lakehouse.control.queue import CHANGES
from dqx_heal.lakehouse.text import BOOKKEEPING, TEXT_MAP, overlaid, text_columns, with_barrier
from dqx_heal.model.fix import DEDUPE, INFERRED, LEARNT, REJECT_ROWS, Fix
from dqx_heal.model.scope import joined_sql
from dqx_heal.model.sql_quoting import literal
from dqx_heal.model.status import PENDING
from dqx_heal.model.steps import Move, Swap, is_empty_sql
from dqx_heal.model.violation import type_rule
from dqx_heal.quality.sql_parsing import compared_as_numbers, mentioned

assert isinstance(CHANGES, T.ArrayType)
CHANGE = CHANGES.elementType
_NO_CHANGES, _NO_CELLS = f"CAST(array() AS {CHANGES.simpleString()})", f"CAST(map() AS {TEXT_MAP})"


class _PlannedSteps(NamedTuple):
    covers_sql: str  # whether the fix changes the row, within its scope
    cells_sql: str  # the map of the new cells


class _PlannedFix(NamedTuple):
    covers_sql: str
    entry_sql: str  # its entry in the row's history


def _history_fields(fix: Fix, run_id: str) -> dict[str, Any]:
    fields = {"fix_id": fix.id, "signature": fix.signature, "source": fix.source, "method": fix.method}
    return fields | {"confidence": fix.confidence, "evidence": fix.evidence.to_stored(), "run_id": run_id}


def history_entry(fix: Fix, cells: Column, **overrides: Any) -> Column:
    """Return one entry of a row's history."""
    values = _history_fields(fix, run_id="") | overrides
    return F.struct(*[F.lit(value).alias(name) for name, value in values.items()], cells.alias("cells")).cast(CHANGE)


def _change_sql(fix: Fix, run_id: str, cells_sql: str) -> str:
    """Like `history_entry`, but as SQL. The only number is the confidence, which the suffix `D` makes a double."""
    values = {
        name: literal(value) if isinstance(value, str) else f"{value!r}D"
        for name, value in _history_fields(fix, run_id).items()
    }
    fields_sql = ", ".join(f"{literal(name)}, {sql}" for name, sql in values.items())
    return f"named_struct({fields_sql}, 'cells', {cells_sql})"


class _Projections:
    """Collects the columns to add, as one SELECT per level.

    A column reads only those of earlier levels, so no expression is repeated.
    """

    def __init__(self, cells: Cells) -> None:
        self.cells = cells
        self.text_aliases: dict[str, str] = {}  # by the user's name for a cell; see `text_of`
        self.levels: dict[int, list[str]] = defaultdict(list)  # each level's `SQL AS name`

    def add(self, level: int, sql: str) -> str:
        """Add a column, and return its name."""
        name = f"__{level}_{len(self.levels[level])}"
        self.levels[level].append(f"{sql} AS {name}")
        return name

    def text_of(self, name: str) -> str:
        """Return the column that holds a cell's text before this pass. Any level may read it."""
        return self.text_aliases.setdefault(name, f"__text_{len(self.text_aliases)}")

    @property
    def next_level(self) -> int:
        return max(self.levels, default=0) + 1

    def add_steps(self, fix: Fix, applies: str) -> _PlannedSteps:
        """Add a column for each step of a fix. `applies` is SQL, which may read only columns of level 0.

        `before` and `after` map each of the fix's cells to the column with its text, before any step and so far.
        """
        before = {name: self.text_of(name) for name in fix.columns}
        after = dict(before)
        steps = [(name, step) for name, chain in fix.steps.items() for step in chain]
        for level, (name, step) in enumerate(steps, start=1):
            if isinstance(step, Move | Swap):
                results = dict(zip((name, step.to), step.sqls(after[name], after[step.to]), strict=True))
            else:
                results = {name: step.sql(after[name])}
            after |= {cell: self.add(level, f"IF({applies}, {sql}, NULL)") for cell, sql in results.items()}
        for name, value in fix.fill.items():
            after[name] = self.add(1, f"IF({is_empty_sql(before[name])}, {literal(value)}, {before[name]})")
        differs = " OR ".join(f"NOT ({after[name]} <=> {before[name]})" for name in before)
        covered = f"{applies} AND ({differs}) AND ({_in_scope_sql(fix, [*before.values()], [*after.values()])})"
        return _PlannedSteps(covered, f"map({', '.join(f'{literal(name)}, {sql}' for name, sql in after.items())})")

    def compute_for(self, rows: DataFrame) -> DataFrame:
        rows = rows.select("*", *[self.cells.text(name).alias(alias) for name, alias in self.text_aliases.items()])
        for level in sorted(self.levels):
            rows = rows.selectExpr("*", *self.levels[level])
        return rows


def _in_scope_sql(fix: Fix, before: list[str], after: list[str]) -> str:
    """Return SQL for whether the fix is meant for these values. It may be limited to listed values or forms."""
    if fix.only_values is None and fix.forms is None:
        return "true"
    listed = f"{joined_sql(before)} IN ({', '.join(map(literal, fix.only_values))})" if fix.only_values else "false"
    return f"{listed} OR {fix.forms.covers_sql(before, after)}" if fix.forms else listed


def with_fixed_cells(rows: DataFrame, cells: Cells, fixes: Sequence[Fix]) -> DataFrame:
    """Add `fixed`: for each fix, whatever the row's violations, its new cells or null."""
    plan = _Projections(cells)
    planned = [plan.add_steps(fix, "true") for fix in fixes]
    new_cells = [f"IF({steps.covers_sql}, {steps.cells_sql}, NULL)" for steps in planned]
    fixed = f"CAST(array({', '.join(new_cells)}) AS array<{TEXT_MAP}>)"
    return with_barrier(plan.compute_for(rows), "fixed", F.expr(fixed)).select(*rows.columns, "fixed")


def _with_where_results(rows: DataFrame, cells: Cells, fixes: Mapping[str, Fix]) -> DataFrame:
    """Add a column for each fix's `where`, under the fix's key in `fixes`.

    The condition reads typed values. But a fix for `quantity_type` reads `quantity` as text, since `2 pcs` as a number
    is null. Fixes that read the same column as text, or none, share their SELECTs.
    """
    fixes_by_mistyped_column: dict[str | None, dict[str, Fix]] = defaultdict(dict)
    for alias, fix in fixes.items():
        mistyped = next((name for name in cells.types if fix.signature == type_rule(name)), None)
        fixes_by_mistyped_column[mistyped][alias] = fix
    for mistyped, group in fixes_by_mistyped_column.items():
        typed_values = cells.values(mentioned([fix.where or "" for fix in group.values()], cells.types))
        as_text = {mistyped: cells.text(mistyped)} if mistyped else {}
        columns_of_text = [*text_columns(cells.types), *as_text]
        results = {alias: _where_result(fix, columns_of_text) for alias, fix in group.items()}
        rows = with_our_columns(with_user_names(rows, typed_values | as_text), results)
    return rows


def _where_result(fix: Fix, columns_of_text: list[str]) -> Column:
    """Return the fix's `where` for the rows that have its violation, and null for the others."""
    where_sql, _ = compared_as_numbers(fix.where or "", columns_of_text)
    return F.when(F.array_contains(F.col(BOOKKEEPING)["violations"], fix.signature), F.expr(where_sql))


def _applies_sql(plan: _Projections, fix: Fix, rank: int, in_doubt_sql: str) -> str:
    """Return SQL for whether the row is one that the fix may be tried on."""
    tests = [f"status = '{PENDING}'", f"array_contains(violations, {literal(fix.signature)})"]
    tests.append(f"NOT array_contains(tried, '{fix.id}')")  # `tried` has the fixes that failed on this row
    if fix.inferred:
        tests.append(f"NOT {in_doubt_sql}")
    if fix.where:
        tests.append(f"__where_{rank}")
    if fix.needs:  # the row must also have one of these violations
        tests.append(f"arrays_overlap(violations, array({', '.join(map(literal, fix.needs))}))")
    if fix.except_rows:
        tests.append(f"row_id NOT IN ({', '.join(map(literal, fix.except_rows))})")
    if fix.other_cells:
        tests.append(fix.other_cells.admit_sql({name: plan.text_of(name) for name in fix.other_cells.columns}))
    return f"coalesce({' AND '.join(tests)}, false)"


def _plan_fix(
    plan: _Projections, fix: Fix, rank: int, run_id: str, has_patches: bool, in_doubt_sql: str
) -> _PlannedFix:
    applies = plan.add(0, _applies_sql(plan, fix, rank, in_doubt_sql))
    if fix.tabled and has_patches:  # its entry is ready in the row's `tabled`, if it has one for this row
        position = f"array_position(tabled.fix_id, '{fix.id}')"  # counts from 1, and `get` from 0
        return _PlannedFix(f"{applies} AND {position} > 0", f"get(tabled, CAST({position} AS INT) - 1)")
    if fix.tabled or fix.method in (REJECT_ROWS, DEDUPE):  # it claims the row, and changes no cell
        return _PlannedFix(applies, _change_sql(fix, run_id, _NO_CELLS))
    steps = plan.add_steps(fix, applies)
    return _PlannedFix(steps.covers_sql, _change_sql(fix, run_id, steps.cells_sql))


def with_changes(
    rows: DataFrame,
    cells: Cells,
    fixes: Sequence[Fix],
    run_id: str,
    patches: Sequence[DataFrame] = (),
    in_doubt_sql: str = "false",
) -> DataFrame:
    """Add three columns that say what the fixes do to each row.

    `changes` has a history entry for each fix that applies, in order of precedence. `next_patch` is the row's patch
    with those changes. `guesses` has the suggestions that wait for a person.

    Each of `patches` has, once per `row_id`, the `accepted` changes of tabled fixes and the `doubted` ones. Without
    any, a tabled fix claims every row in its scope. `in_doubt_sql` is SQL for the rows that take no inferred fix.
    """
    columns = rows.columns
    plan = _Projections(cells)
    rows = _with_where_results(rows, cells, {f"__where_{rank}": fix for rank, fix in enumerate(fixes) if fix.where})
    rows = _with_tabled(rows, patches)
    planned = [_plan_fix(plan, fix, rank, run_id, bool(patches), in_doubt_sql) for rank, fix in enumerate(fixes)]
    level = plan.next_level
    first_rank = {}  # for each signature, the column with the rank of the first fix that covers the row
    for signature in dict.fromkeys(fix.signature for fix in fixes):
        ranks = [rank for rank, fix in enumerate(fixes) if fix.signature == signature]
        cases = [f"WHEN {planned[rank].covers_sql} THEN {rank}" for rank in ranks]
        first_rank[signature] = plan.add(level, f"CASE {' '.join(cases)} ELSE -1 END")
    entries = [
        f"IF({_is_chosen_sql(fixes, rank, first_rank)}, array({planned_fix.entry_sql}), {_NO_CHANGES})"
        for rank, planned_fix in enumerate(planned)
    ]
    changes = F.expr(f"concat({', '.join([*entries, _NO_CHANGES])})")
    rows = with_barrier(plan.compute_for(rows), "changes", changes).selectExpr(*columns, "guesses", "changes")
    return _with_next_patch(rows, max_changes=len(first_rank))  # a row takes one change per signature


def _with_next_patch(rows: DataFrame, max_changes: int) -> DataFrame:
    """Add `next_patch`. It is `apply_to_patch(patch, changes)` written out, since Spark runs a lambda slowly."""
    indexes = range(max_changes + 1)  # one spare, so that `map_concat` has an argument even without fixes
    cells_of_each_change = ", ".join(f"coalesce(get(changes, {index}).cells, {_NO_CELLS})" for index in indexes)
    new_cells = F.expr(f"IF(size(changes) <= 1, get(changes, 0).cells, map_concat({cells_of_each_change}))")
    rows = with_barrier(rows, "next_patch", new_cells)  # only the new cells so far; the old patch goes under them
    return rows.withColumn("next_patch", overlaid(F.col("patch"), F.col("next_patch")))


def _with_tabled(rows: DataFrame, patches: Sequence[DataFrame]) -> DataFrame:
    """Add `tabled` and `guesses`: each row's accepted and doubted changes from all the patches tables."""
    for index, table in enumerate(patches):
        rows = rows.join(table.toDF("row_id", f"accepted_{index}", f"doubted_{index}"), "row_id", "left")

    def all_of(kind: str) -> str:
        lists = [f"coalesce({kind}_{index}, {_NO_CHANGES})" for index in range(len(patches))]
        return f"concat({', '.join(lists)})" if lists else _NO_CHANGES

    return with_barrier(rows.selectExpr("*", f"{all_of('doubted')} AS guesses"), "tabled", F.expr(all_of("accepted")))


def _is_chosen_sql(fixes: Sequence[Fix], rank: int, first_rank: Mapping[str, str]) -> str:
    """Return SQL for whether a fix is the first for its violation, and no fix before it takes one of its cells."""
    fix = fixes[rank]
    tests = [
        f"{first_rank[other.signature]} != {other_rank}"
        for other_rank, other in enumerate(fixes[:rank])
        if other.signature != fix.signature and set(fix.columns) & set(other.columns)
    ]
    return " AND ".join([f"{first_rank[fix.signature]} = {rank}", *tests])


def is_inferred(change: Column) -> Column:
    """Tell whether an entry of a row's history is a guess, which no playbook entry or person gave for this row."""
    return change["source"].isin(*INFERRED) | change["method"].isin(*LEARNT)


def apply_to_patch(patch: Column, changes: Column) -> Column:
    """Return the patch with the cells of these changes over it, in order."""
    return F.aggregate(changes, patch, lambda so_far, entry: overlaid(so_far, entry["cells"]))


def first_with_method(*methods: str) -> Column:
    """Return the first of a row's `changes` that has one of these methods, or null."""
    positions = ", ".join(f"nullif(array_position(changes.method, '{method}'), 0)" for method in methods)
    return F.expr(f"get(changes, CAST(least({positions}, NULL) AS INT) - 1)")  # `least` needs two arguments
