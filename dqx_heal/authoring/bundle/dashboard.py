"""The dashboard over the audit tables, in Databricks' `.lvdash.json` format."""

from dataclasses import dataclass
from textwrap import dedent
from typing import Any

from dqx_heal.lakehouse.backend.spark_backend import sql_name_of
from dqx_heal.settings.project import Project


@dataclass(frozen=True)
class Chart:
    """One chart with its query. `x`, `y` and `color` each name a column of the query."""

    name: str
    title: str
    kind: str
    x: str
    y: str
    color: str
    sql: str


CHARTS = (
    Chart(
        "quarantine_rate",
        "Quarantine rate, of files that dqx_heal ingests",
        kind="line",
        x="day",
        y="rate",
        color="dataset",
        sql="""
            SELECT run_date AS day, dataset, try_divide(sum(rows_quarantined), sum(rows_checked)) AS rate
            FROM {dq_audit_log}
            GROUP BY ALL""",
    ),
    Chart(
        "quarantined_rows",
        "Newly quarantined rows",
        kind="bar",
        x="day",
        y="new_rows",
        color="dataset",
        sql="""
            SELECT date(finished_at) AS day, dataset, sum(new_rows) AS new_rows
            FROM {heal_audit}
            WHERE mode = 'apply'
            GROUP BY ALL""",
    ),
    Chart(
        "outcomes",
        "Outcomes, and who fixed the merged rows",
        kind="bar",
        x="day",
        y="row_count",
        color="outcome",
        sql="""
            SELECT date(finished_at) AS day, outcome, sum(row_count) AS row_count
            FROM (
                SELECT *, merged - coalesce(by_playbook + by_probes + by_model + by_people, 0) AS other
                FROM {heal_audit}
                WHERE mode = 'apply'
            ) UNPIVOT (row_count FOR outcome IN (
                by_playbook AS `merged: playbook`, by_probes AS `merged: probes`, by_model AS `merged: model`,
                by_people AS `merged: people`, other AS `merged: other`,
                rejected, superseded, held, escalated
            ))
            GROUP BY ALL""",
    ),
    Chart(
        "model_cost",
        "Model cost, in tokens",
        kind="bar",
        x="day",
        y="tokens",
        color="dataset",
        sql="""
            SELECT date(finished_at) AS day, dataset, sum(tokens) AS tokens, sum(model_calls) AS calls
            FROM {heal_audit}
            GROUP BY ALL""",
    ),
    Chart(
        "backlog",
        "Rows that wait for a person",
        kind="bar",
        x="dataset",
        y="waiting",
        color="dataset",
        sql="""
            SELECT dataset, max_by(backlog, finished_at) AS waiting
            FROM {heal_audit}
            GROUP BY dataset""",
    ),
    Chart(
        "backlog_age",
        "Days that the oldest row has waited",
        kind="bar",
        x="dataset",
        y="days",
        color="dataset",
        sql="""
            SELECT dataset, coalesce(datediff(current_date(), max_by(backlog_since, finished_at)), 0) AS days
            FROM {heal_audit}
            GROUP BY dataset""",
    ),
)
_CHART_WIDTH = 3  # of a page that is six wide
_CHART_HEIGHT = 6


def build_dashboard(project: Project) -> dict[str, Any]:
    tables = {name: sql_name_of(project.own_table("audit", name)) for name in ("heal_audit", "dq_audit_log")}
    datasets = [
        {
            "name": chart.name,
            "displayName": chart.title,
            "queryLines": dedent(chart.sql).strip().format(**tables).splitlines(keepends=True),
        }
        for chart in CHARTS
    ]
    layout = [{"widget": _widget(chart), "position": _position(index)} for index, chart in enumerate(CHARTS)]
    page = {"name": "overview", "displayName": "Overview", "pageType": "PAGE_TYPE_CANVAS", "layout": layout}
    return {"datasets": datasets, "pages": [page]}


def _widget(chart: Chart) -> dict[str, Any]:
    fields = [{"name": name, "expression": f"`{name}`"} for name in dict.fromkeys([chart.x, chart.y, chart.color])]
    encodings = {
        "x": {"fieldName": chart.x, "scale": {"type": "temporal" if chart.x == "day" else "categorical"}},
        "y": {"fieldName": chart.y, "scale": {"type": "quantitative"}},
        "color": {"fieldName": chart.color, "scale": {"type": "categorical"}},
    }
    query = {"datasetName": chart.name, "fields": fields, "disaggregated": True}
    frame = {"showTitle": True, "title": chart.title}
    return {
        "name": f"{chart.name}_chart",
        "queries": [{"name": "main_query", "query": query}],
        "spec": {"version": 3, "widgetType": chart.kind, "encodings": encodings, "frame": frame},
    }


def _position(index: int) -> dict[str, int]:
    row, column = divmod(index, 2)
    return {"x": column * _CHART_WIDTH, "y": row * _CHART_HEIGHT, "width": _CHART_WIDTH, "height": _CHART_HEIGHT}
