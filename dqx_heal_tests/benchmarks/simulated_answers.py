"""The loop of `answers`, without Spark: `python -m dqx_heal_tests.benchmarks.simulated_answers FOLDER...`.

With `--marks` before the folders, the reviewer only says right or wrong to the suggestions of `review confirm`.
Judgement is the product's own. The rest is simulated: the checks in `checks.yaml` run in Python and SQLite, a playbook
may hold only mappings, each round is one pass, and merged rows do not join the good ones.
"""

import argparse
import re
import sqlite3
import sys
from pathlib import Path
from random import Random

import yaml

from dqx_heal.model.sql_quoting import quoted
from dqx_heal.settings.playbook import Playbook
from dqx_heal_tests.benchmarks.answers import ROUND, ROUNDS, read, same_value
from dqx_heal_tests.support.bench import listed, matches, present, rule, within
from dqx_heal_tests.support.reviewer import Taught

MARKS_PER_ROUND, MARKING_ROUNDS = 40, 3


def sql_rule(name, expression, flagged, columns):
    """A window may look only at rows that share one of the other columns that it reads."""
    others = [column for column in columns if column != flagged and re.search(rf"\b{column}\b", expression)]
    names, contextual, database = [flagged, *others], " over " in expression.lower(), sqlite3.connect(":memory:")
    database.create_function("concat", -1, lambda *texts: None if None in texts else "".join(texts))

    def holds(row, table):
        near = [o for o in table if o is not row and any(o[n] == row[n] for n in others)] if contextual else []
        rows = [[n, *map(cells.get, names)] for n, cells in enumerate([row, *near])]
        values = ", ".join([f"({', '.join('?' * len(rows[0]))})"] * len(rows))
        query = f"WITH t(place, {', '.join(map(quoted, names))}) AS (VALUES {values}) SELECT {expression} FROM t"
        return database.execute(f"{query} ORDER BY place", [v for own in rows for v in own]).fetchone()[0] != 0

    return rule("sql_expression", flagged, holds, *others, contextual=contextual, name=name)


def rule_of(entry, columns):
    function, given = entry["check"]["function"], entry["check"]["arguments"]
    if function == "regex_match":
        return matches(given["column"], given["regex"], given.get("negate", False))
    if function == "is_in_list":
        return listed(given["column"], *[value.strip("'") for value in given["allowed"]])
    if function.startswith("is_not_null"):
        return present(given["column"])
    if function == "is_in_range":
        return within(given["column"], given["min_limit"], given["max_limit"])
    if function == "sql_expression":
        return sql_rule(entry["name"], given["expression"], given["columns"][0], columns)
    sys.exit(f"The simulation has no {function}.")


def measure(folder, marks, seed=None):
    [(name, dataset)] = yaml.safe_load((folder / "dqx_heal.yaml").read_text())["datasets"].items()
    lines = read(folder / "dirty.csv")
    columns = ["id" if [column] == dataset["key"] else re.sub("^id$", "id_", column) for column in lines[0]]
    dirty, clean = (
        [{column: value or None for column, value in zip(columns, line.values(), strict=True)} for line in own]
        for own in (lines, read(folder / "clean.csv"))
    )
    for own in (dirty, clean) if seed is not None else ():
        Random(seed).shuffle(own)
    rows = [dict(row) for row in dirty]
    for _, entry in Playbook.load(str(folder / "playbooks"), name).entries:
        for row in rows:
            row[entry.params.column] = entry.params.mapping.get(row[entry.params.column], row[entry.params.column])
    checks = yaml.safe_load((folder / "checks.yaml").read_text())[name]
    bench, answered, merged = Taught(rows, *[rule_of(entry, columns) for entry in checks]), set(), {}

    def is_right(index, cells):
        return all(same_value(value, clean[index][column]) for column, value in cells.items())

    for turn in range((MARKING_ROUNDS if marks else ROUNDS) + 1):
        answered |= bench.mark(MARKS_PER_ROUND, is_right) if turn and marks else set()
        for index in [int(ask.row.row_id) for ask in bench.asked(ROUND)] if turn and not marks else ():
            answered.add(index)
            bench.answer(index, **clean[index])
        merged |= bench.probed()
        bench.settle(merged)
        counted = [index for index in range(len(rows)) if index not in answered]
        errors = sum(not same_value(dirty[i][c], clean[i][c]) for i in counted for c in columns)
        cells = [(i, c, value) for i in merged.keys() - answered for c, value in (rows[i] | merged[i]).items()]
        right = [same_value(value, clean[i][c]) for i, c, value in cells if not same_value(value, dirty[i][c])]
        figures = f"precision {sum(right) / max(len(right), 1):.3f}, recall {sum(right) / errors:.3f}"
        print(f"{name}, {len(answered)} rows seen: {figures}; {len(bench.sample.waiting)} rows wait", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--marks", action="store_true")
    parser.add_argument("--seed", type=int, help="shuffles the rows, since no result should hang on their order")
    parser.add_argument("folders", type=Path, nargs="+")
    arguments = parser.parse_args()
    for folder in arguments.folders:
        measure(folder, arguments.marks, arguments.seed)
