"""Spark holds each row to a fix's scope exactly as judgement does in Python."""

from random import Random

import pyarrow as pa
from pyspark.sql import types as T

from dqx_heal.healing.apply.cells import Cells
from dqx_heal.healing.apply.changes import with_fixed_cells
from dqx_heal.model.fix import Fix
from dqx_heal.model.scope import Forms, OtherCells, form_of_change, joined
from dqx_heal.model.steps import apply_steps

CHAINS = [
    ["trim", "upper"],
    [{"op": "regexp_replace", "pattern": "[1,!]"}],
    [{"op": "strip_suffix", "text": "k"}, {"op": "reformat_number"}],
    [{"op": "move", "to": "w", "pattern": " .$"}],
    [{"op": "swap", "to": "w"}],
]


def test_spark_agrees_with_python_on_the_rows_that_a_scope_covers(spark):
    random = Random(3)
    rows = [
        {
            n: "".join(random.choices("0112 ,!kKé'", k=random.randint(0, size))) or None
            for n, size in (("v", 4), ("w", 1))
        }
        for _ in range(1500)
    ]
    fixes = []
    for index, chain in enumerate(CHAINS * 4):
        fix = Fix(signature="s", source="probe", method="m", steps={"v": chain})
        forms = Forms(with_letters=index % 2, guarded=index % 4 < 2, bounds=(1, 100) if index % 3 == 0 else None)
        seen = [[[cells[n] for n in fix.columns] for cells in (row, apply_steps(fix.steps, row))] for row in rows[:300]]
        forms = forms.model_copy(
            update={"changes": tuple({form_of_change(*pair, forms.with_letters) for pair in seen[20:]})}
        )
        fixes.append(fix.replace(forms=forms, only_values=[joined(before) for before, _ in seen[:20]]))
    nothing = pa.nulls(len(rows), pa.map_(pa.string(), pa.string()))
    data = pa.table(
        {"c0": [row["v"] for row in rows], "c1": [row["w"] for row in rows], "patch": nothing, "raw": nothing}
    )
    found = with_fixed_cells(spark.createDataFrame(data), Cells(dict.fromkeys("vw", T.StringType())), fixes).collect()
    expected = [[fix.result({"v": row.c0, "w": row.c1}) for fix in fixes] for row in found]
    assert [row.fixed for row in found] == expected
    assert 0.1 < sum(cells is not None for own in expected for cells in own) / (len(rows) * len(fixes)) < 0.9


def test_spark_admits_the_same_other_cells_as_python(spark):
    other_cells = OtherCells(one_of={"v": ("", "1", "'", "é")}, unlike={"w": "^[^0-9]*(1[3-9]|2)[-/. ] ?"})
    random = Random(4)
    texts = ["".join(random.choices("1123/ 'é", k=random.randint(0, size))) or None for size in (1, 4) * 500]
    rows = spark.createDataFrame(pa.table({"v": texts[::2], "w": texts[1::2]}))
    found = rows.selectExpr("*", f"{other_cells.admit_sql({'v': 'v', 'w': 'w'})} AS admitted").collect()
    assert [row.admitted for row in found] == [other_cells.admit(row.asDict()) for row in found]
    assert {row.admitted for row in found} == {True, False}
