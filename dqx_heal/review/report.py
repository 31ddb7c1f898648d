"""Renders the report: one self-contained HTML page on how healing is going."""

from collections import Counter
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import pygal
from markupsafe import Markup
from pygal.style import Style

from dqx_heal.lakehouse.backend.tables import Row
from dqx_heal.lakehouse.control.records import now

GREEN = "#2f855a"
AMBER = "#dd8a1b"
GREY = "#a0aec0"
BLUE = "#3b6fb6"
_ADDED_BY = {
    "playbook": "added, by a standing rule",
    "probe": "added, from the data itself",
    "model": "added, by the AI model",
    "memory": "added, by the AI model",
    "person": "added, by a person",
    "unchanged": "added unchanged",
}
_TEMPLATES = jinja2.Environment(loader=jinja2.PackageLoader("dqx_heal.review", "."), autoescape=True)


def report_path(project_dir: str | Path) -> Path:
    return Path(project_dir) / "report.html"


def _new_chart(kind: Any, *colors: str, **options: Any) -> Any:
    sizes = dict.fromkeys(("label_font_size", "major_label_font_size", "legend_font_size", "value_font_size"), 13)
    style = Style(
        background="white",
        plot_background="white",
        colors=colors,
        font_family="sans-serif",
        guide_stroke_color="#dde3ea",
        major_guide_stroke_color="#dde3ea",
        opacity=1,
        **sizes,
    )
    defaults = {
        "width": 520,
        "height": 230,
        "js": [],
        "show_legend": False,
        "margin": 12,
        "max_scale": 5,
        "truncate_label": 30,
        "truncate_legend": -1,
        "margin_bottom": 24,
        "margin_left": 24,
    }
    return kind(style=style, legend_at_bottom=True, legend_at_bottom_columns=2, **(defaults | options))


def _bar_chart(bars: list[tuple[str, int, str]]) -> str:
    """Each bar is a label, a number of rows and a colour."""
    chart = _new_chart(pygal.HorizontalBar, BLUE, order_min=0)
    chart.x_labels = [f"{name}: {count:,}" for name, count, _ in reversed(bars)]
    chart.add("rows", [{"value": count, "color": color} for _, count, color in reversed(bars)])
    return str(chart.render_data_uri())


def _rules_chart(rules: list[Row]) -> str:
    chart = _new_chart(pygal.HorizontalStackedBar, AMBER, GREEN, GREY, show_legend=True, order_min=0)
    chart.x_labels = [rule["rule"].replace("_", " ") for rule in reversed(rules)]
    for outcome, label in (("waiting", "need a person"), ("merged", "added"), ("other", "other")):
        chart.add(label, [rule[outcome] for rule in reversed(rules)])
    return str(chart.render_data_uri())


def _backlog_chart(points: list[Row]) -> str:
    oldest = max(point["oldest_days"] for point in points)
    options = {
        "show_minor_x_labels": False,
        "x_labels_major_count": 3,
        "include_x_axis": True,
        "value_formatter": lambda value: f"{value:,.1f}".removesuffix(".0"),
        "secondary_range": (0, max(oldest, 1)),
    }
    chart = _new_chart(pygal.Line, AMBER, BLUE, show_legend=True, order_min=0, **options)
    chart.x_labels = [point["at"].strftime("%d %b %H:%M") for point in points]
    chart.add("rows waiting", [point["rows"] for point in points])
    chart.add("oldest, in days (right)", [point["oldest_days"] for point in points], secondary=True)
    return str(chart.render_data_uri())


def _charts(figures: Row) -> dict[str, str]:
    """Return the charts by title. They are images, so that nothing in them can run."""
    if not figures["backlog"] or not figures["quarantined"]:
        return {}
    statuses = figures["statuses"]
    funnel = [("checked", figures["checked"], BLUE)] if figures["checked"] else []
    funnel += [("broke a rule", figures["quarantined"], BLUE), ("added after all", statuses["merged"], GREEN)]
    added = Counter[str]()
    for sources, count in figures["merged_by_source"].items():
        added[_ADDED_BY.get(sources, "added, by several fixes")] += count
    outcomes = [(label, count, GREEN) for label, count in added.items()]
    outcomes += [
        ("need a person", figures["waiting"], AMBER),
        ("left out", statuses["rejected"], GREY),
        ("replaced by another row", statuses["superseded"], GREY),
        ("being checked", statuses["pending"], BLUE),
    ]
    return {
        "From checked to added": _bar_chart(funnel),
        "What became of the rows": _bar_chart([(label, rows, color) for label, rows, color in outcomes if rows]),
        "Rules that stop most rows": _rules_chart(figures["rules"]),
        "Waiting rows over time (UTC)": _backlog_chart(figures["backlog"]),
    }


def render(title: str, datasets: Sequence[Row]) -> str:
    """Return the whole page for the figures of these datasets."""
    page = _TEMPLATES.get_template("report.html.jinja")
    return page.render(title=title, written=now(), styles=report_styles(), sections=render_sections(datasets))


def render_sections(datasets: Sequence[Row], served: bool = False) -> Markup:
    """Return one section for each dataset. If the review app serves them, they link into it."""
    ordered = sorted(datasets, key=lambda figures: -figures["waiting"])
    with_charts = [figures | {"charts": _charts(figures)} for figures in ordered]
    return Markup(_TEMPLATES.get_template("report_sections.html.jinja").render(served=served, datasets=with_charts))


def report_styles() -> Markup:
    return Markup((files("dqx_heal.review") / "report.css").read_text(encoding="utf-8"))
