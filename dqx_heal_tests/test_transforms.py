import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError
from pyspark.sql import functions as F
from pyspark.sql import types as T

from dqx_heal.fixes.apply import changed_cells
from dqx_heal.fixes.shapes import shape, shape_column
from dqx_heal.lakehouse.casts import from_text, to_text
from dqx_heal.lakehouse.text import names
from dqx_heal.model.fix import Fix
from dqx_heal.model.steps import RegexpReplace

seeded = settings(max_examples=8, deadline=None, derandomize=True, database=None)
texts = st.lists(st.text("0123456789abXYé -.,/$'\\{}", max_size=9), min_size=20, max_size=40)


def apply(spark, values, steps, source="playbook", **more):
    """Each value after the steps, or as it was where the fix does not cover it."""
    fix = Fix(signature="s", source=source, method="m", steps={"v": steps}, **more)
    cells = pa.map_(pa.string(), pa.string())
    data = pa.table({"original": pa.array([{"v": v} for v in values], cells), "patch": pa.nulls(len(values), cells)})
    changed = spark.createDataFrame(data).select(changed_cells(fix)).collect()
    return [value if row[0] is None else row[0]["v"] for value, row in zip(values, changed, strict=True)]


@pytest.mark.parametrize(
    ("steps", "before", "after"),
    [
        (["trim", "upper"], "\u00a0gb\t", "GB"),
        (["collapse_spaces", "title"], "new   york", "New York"),
        ([{"op": "pad_left", "width": 5}], "1234567", "1234567"),
        ([{"op": "regexp_replace", "pattern": r"(\d+)-(\d+)", "replacement": "$2/$1"}], "1-2", "2/1"),
        ([{"op": "regexp_extract", "pattern": r"(\d+)"}], "none", "none"),
        ([{"op": "strip_suffix", "text": ["oz", "oz."]}], "12 OZ.", "12"),
        ([{"op": "reformat_date", "from_format": "d/M/yyyy", "to_format": "yyyy-MM-dd"}], "31/02/2026", "31/02/2026"),
        ([{"op": "reformat_number", "decimal": ","}], "-1.234,50", "-1234.5"),
        ([{"op": "map_values", "mapping": {"N/A": None}}], "N/A", None),
    ],
)
def test_a_playbook_step(spark, steps, before, after):
    assert apply(spark, [before], steps) == [after]


@pytest.mark.parametrize(
    ("step", "values"),
    [
        ({"op": "regexp_extract", "pattern": r"(\d{5})"}, ["7731902", "12345 kg", "-12345", "<12345"]),
        ({"op": "regexp_replace", "pattern": r"\D"}, ["-5", "(5)", "5-", "12.5", "5%", "$5", "-$5", "ask", "5k"]),
        ({"op": "regexp_replace", "pattern": "^.*$", "replacement": "1"}, ["", "7", "x"]),
        ({"op": "map_values", "mapping": {"a": None, "b": "", "-1": "1", "12": "13"}}, ["a", "b", "-1", "12"]),
        ({"op": "pad_right", "width": 5}, ["12"]),
        ({"op": "reformat_date", "from_format": "d/M/yyyy H:mm", "to_format": "yyyy-MM-dd"}, ["25/3/2026 9:30"]),
        ({"op": "reformat_date", "from_format": "d/M/yy", "to_format": "yyyy-MM-dd"}, ["25/3/26"]),
        ("upper", ["n/a"]),
    ],
)
def test_guards_stop_an_inferred_step_that_destroys_or_invents(spark, step, values):
    assert apply(spark, values, [step], "model") == values


def test_only_the_licensed_unit_may_go(spark):
    step = {"op": "regexp_extract", "pattern": r"^(-?[\d.]+)"}
    assert apply(spark, ["-1.5 kg", "2 lb"], [step], "model", may_drop=["kg"]) == ["-1.5", "2 lb"]


@seeded
@given(texts, st.integers(1, 12))
def test_padding_never_truncates(spark, values, width):
    padded = apply(spark, values, [{"op": "pad_left", "width": width}])
    assert all(after.endswith(before) for before, after in zip(values, padded, strict=True))


@seeded
@given(texts, st.sampled_from([r"\D", r"\d", "^.", ".$", r"[a-z]+", r"\W"]))
def test_no_guarded_regex_loses_a_letter_or_digit(spark, values, pattern):
    changed = apply(spark, values, [{"op": "regexp_replace", "pattern": pattern}], "model")
    assert [[*filter(str.isalnum, value)] for value in changed] == [[*filter(str.isalnum, value)] for value in values]


@seeded
@given(texts)
def test_any_text_is_a_safe_literal_with_one_shape_in_spark_and_python(spark, values):
    found = spark.range(1).select(F.explode(names(values)).alias("v")).select("v", shape_column(F.col("v")))
    assert [tuple(row) for row in found.collect()] == [(value, shape(value)) for value in values]


@pytest.mark.parametrize("pattern", ["(a+)+$", "(a|aa)*b", r"(\w)\1", "(?=a)", "a*b*c*d*e*", "(a{1,9}){9}", "["])
def test_a_regex_that_could_run_away_is_refused(pattern):
    with pytest.raises(ValidationError):
        RegexpReplace(pattern=pattern)


def test_values_of_every_type_survive_the_queue(spark):
    values = spark.sql(
        """SELECT timestamp'2026-03-29 01:30:00.123456Z' a, 0.1d + 0.2d b, 12345678901234567890.123 c, x'00ff' d,
        array(named_struct('t', timestamp'2026-01-01 00:00:00.000001Z')) e, timestamp_ntz'2026-01-01 10:00' f, true g"""
    )
    back = [from_text(to_text(F.col(f.name), f.dataType), f.dataType) for f in values.schema]
    assert tuple(values.select(*back).first()) == tuple(values.first())


def test_a_cast_that_would_lose_something_does_not_fit(spark):
    lossy = {"1.239": T.DecimalType(5, 2), "2026": T.DateType(), "2026-03-01 10:00": T.DateType(), "5d": T.DoubleType()}
    assert set(spark.range(1).select(*[from_text(F.lit(text), kind) for text, kind in lossy.items()]).first()) == {None}
