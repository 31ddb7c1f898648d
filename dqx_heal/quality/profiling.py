"""Draft checks from DQX's profiler."""

import json

from databricks.labs.dqx.profiler.generator import DQGenerator
from databricks.labs.dqx.profiler.profiler import DQProfiler
from pyspark.sql import DataFrame

from dqx_heal.model.sql import quoted
from dqx_heal.quality.checks import offline_client, quiet_dqx
from dqx_heal.quality.sources import Check

PROFILED_ROWS = 10_000


def draft_checks(rows: DataFrame, key: list[str]) -> list[Check]:
    """The profiler sees stand-in column names, since it cannot take dots or spaces."""
    quiet_dqx()
    names = {f"column{index}_": name for index, name in enumerate(rows.columns)}
    options = {
        "sample_fraction": None,
        "limit": PROFILED_ROWS,
        "llm_primary_key_detection": False,
        "remove_outliers": False,
    }
    _, profiles = DQProfiler(offline_client(), rows.sparkSession).profile(rows.toDF(*names), options=options)
    drafts = json.loads(
        json.dumps(DQGenerator(offline_client(), rows.sparkSession).generate_dq_rules(profiles), default=str)
    )
    for draft in drafts:
        arguments = draft["check"]["arguments"]
        name = names[arguments["column"]]
        draft["name"] = draft["name"].replace(arguments["column"], name.lower().replace(" ", "_"))
        arguments["column"] = _sql(name)
    return [
        {"name": "key_is_unique", "check": {"function": "is_unique", "arguments": {"columns": [*map(_sql, key)]}}},
        *drafts,
    ]


def _sql(name: str) -> str:
    return name if name.isidentifier() and name.isascii() else quoted(name)
