"""The commands of `dqx-heal review` that show waiting rows and record decisions about them."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dqx_heal.cli.common import HERE, AsJson, Datasets, ProjectDir, current_user, out, print_json, print_table, views
from dqx_heal.errors import ReviewError
from dqx_heal.model.rule_wording import counted

if TYPE_CHECKING:
    from dqx_heal.review.masking import Mask
    from dqx_heal.review.promotion import Promotion
    from dqx_heal.review.summaries import CauseSummary

app = typer.Typer(help="See and settle the rows that wait for a person.", no_args_is_help=True)
Signature = Annotated[str | None, typer.Argument(help="From `review list`. Leave it out to name rows.")]
Rows = Annotated[list[str] | None, typer.Option("--row", help="A row's id, from `review show`. Repeatable.")]
Who = Annotated[str, typer.Option(default_factory=current_user, show_default="your login")]
Why = Annotated[str, typer.Option(help="Kept with the decision.")]
Replaces = Annotated[
    list[str] | None, typer.Option(help="The id of an earlier decision that this one overrules. Repeatable.")
]
ShowSensitive = Annotated[bool, typer.Option("--show-sensitive", help="Do not mask the `sensitive` columns.")]
LISTED_CHARACTERS = 40  # of a value in `review list`


@app.command("list")
def list_waiting(
    datasets: Datasets = None,
    project: ProjectDir = HERE,
    show_sensitive: ShowSensitive = False,
    as_json: AsJson = False,
) -> None:
    """List the waiting rows by signature, largest first, with their commonest values."""
    from dqx_heal.review.masking import Mask
    from dqx_heal.review.summaries import list_causes

    causes = [each for view in views(project, datasets) for each in list_causes(view, Mask(view, show_sensitive))]
    causes.sort(key=lambda cause: -cause.rows)
    if as_json:
        print_json([asdict(cause) for cause in causes])
    elif causes:
        lines = [
            {"dataset": each.dataset, "signature": each.signature, "rows": each.rows, "held": each.held}
            | {"what waits": _describe_cause(each)}
            for each in causes
        ]
        print_table("Waiting for a person", lines)
        out.print("Next: dqx-heal review show DATASET SIGNATURE")
    else:
        out.print("Nothing waits for a person.")


def _describe_cause(cause: "CauseSummary") -> str:
    if cause.decided:
        return f"decided: {cause.decided}"
    if not cause.values:
        return cause.reason
    values = [f"{_quote(each['value'], LISTED_CHARACTERS)} ({each['rows']:,})" for each in cause.values]
    if others := cause.distinct_values - len(values):
        values.append(f"and {counted(others, 'other value')}")
    return ", ".join(values)


def _quote(value: str | None, limit: int) -> str:
    if not value:
        return "empty"
    return repr(value if len(value) <= limit else f"{value[:limit]}…")


@app.command()
def show(
    dataset: str,
    signature: str,
    project: ProjectDir = HERE,
    samples: Annotated[int, typer.Option(min=1)] = 10,
    show_sensitive: ShowSensitive = False,
    as_json: AsJson = False,
) -> None:
    """Show one signature: its rule, its commonest values, our suggestions and some rows."""
    from dqx_heal.model.reasons.words import LONGEST_VALUE
    from dqx_heal.review.masking import Mask
    from dqx_heal.review.summaries import show_cause

    [view] = views(project, [dataset])
    cause = show_cause(view, signature, Mask(view, show_sensitive), samples)
    if as_json:
        print_json(cause)
        return
    out.print(f"{signature}: {counted(cause['rows'])}, {cause['held']:,} of them held", style="bold")
    out.print(f"{cause['wants']}.")
    out.print(f"Why {cause['rows_with_reason']:,} of them wait: {cause['reason']}\n")
    values = [each | {"value": _quote(each["value"], LONGEST_VALUE)} for each in cause["values"]]
    print_table(f"Commonest of {counted(cause['distinct_values'], 'value')}", values)
    print_table("Held fixes (review approve)", cause["fixes"])
    print_table("Rival fixes (review approve --rival ID)", cause["rivals"])
    print_table("Samples", cause["samples"])


def _decide(project: Path, dataset: str, rows: list[str] | None, replaces: list[str] | None, **fields: Any) -> None:
    from dqx_heal.review.decisions import Decision, decide

    [view] = views(project, [dataset])
    recorded = decide(view, Decision(rows=rows or (), replaces=replaces or (), **fields))
    out.print(f"Recorded for {counted(recorded.rows)} as decision {recorded.decision_id}. The next heal applies it.")
    for earlier in recorded.already_decided:
        out.print(f"Already decided, and left so: {earlier}.", soft_wrap=True)


@app.command()
def approve(
    dataset: str,
    who: Who,
    signature: Signature = None,
    rows: Rows = None,
    why: Why = "",
    replaces: Replaces = None,
    project: ProjectDir = HERE,
    rival: Annotated[str | None, typer.Option(help="Take this rival fix: its id or number in `review show`.")] = None,
) -> None:
    """Accept a held fix, or choose a rival."""
    _decide(project, dataset, rows, replaces, action="approve", signature=signature, who=who, why=why, rival=rival)


@app.command()
def reject(
    dataset: str,
    who: Who,
    signature: Signature = None,
    rows: Rows = None,
    why: Why = "",
    replaces: Replaces = None,
    project: ProjectDir = HERE,
) -> None:
    """Leave the rows out for good."""
    _decide(project, dataset, rows, replaces, action="reject", signature=signature, who=who, why=why)


@app.command()
def retry(
    dataset: str,
    who: Who,
    signature: Signature = None,
    rows: Rows = None,
    why: Why = "",
    replaces: Replaces = None,
    project: ProjectDir = HERE,
) -> None:
    """Discard the fixes so far, and start again from the original rows."""
    _decide(project, dataset, rows, replaces, action="retry", signature=signature, who=who, why=why)


@app.command()
def fix(
    dataset: str,
    who: Who,
    signature: Signature = None,
    rows: Rows = None,
    why: Why = "",
    replaces: Replaces = None,
    project: ProjectDir = HERE,
    steps: Annotated[str | None, typer.Option(help="YAML, such as 'country: [trim, upper]'.")] = None,
    assignments: Annotated[
        list[str] | None, typer.Option("--set", help="COLUMN=VALUE; no value means null. Repeatable.")
    ] = None,
) -> None:
    """Give a fix of your own."""
    if any("=" not in assignment for assignment in assignments or ()) or (steps and assignments):
        raise ReviewError("Give either --steps, or --set COLUMN=VALUE.")
    cells = {column: value or None for column, _, value in (each.partition("=") for each in assignments or ())}
    _decide(
        project, dataset, rows, replaces, action="fix", signature=signature, who=who, why=why, fix=steps, cells=cells
    )


@app.command()
def decisions(
    dataset: str, project: ProjectDir = HERE, limit: Annotated[int, typer.Option(min=1)] = 20, as_json: AsJson = False
) -> None:
    """List the latest decisions, and what became of their rows."""
    from dqx_heal.review.decision_results import latest_results

    [view] = views(project, [dataset])
    outcomes = latest_results(view, limit)
    if as_json:
        print_json([asdict(outcome) for outcome in outcomes])
    elif outcomes:
        fields = ("decision_id", "who", "action", "signature")
        lines = [{name: getattr(each, name) for name in fields} | {"outcome": each.in_words()} for each in outcomes]
        print_table("Decisions", lines)
    else:
        out.print("Nobody has decided anything yet.")


@app.command()
def withdraw(
    dataset: str,
    decision: Annotated[str, typer.Argument(help="Its id, from `review decisions`.")],
    who: Who,
    project: ProjectDir = HERE,
) -> None:
    """Take back a decision that no heal has taken yet."""
    from dqx_heal.review.decisions import withdraw as withdraw_decision

    [view] = views(project, [dataset])
    withdraw_decision(view, decision, who)
    out.print("Withdrawn.")


@app.command()
def export(
    dataset: str,
    to: Annotated[Path, typer.Option(help="A CSV file.")],
    signature: str | None = None,
    project: ProjectDir = HERE,
) -> None:
    """Write the waiting rows to a sheet. Sensitive columns are not masked."""
    from dqx_heal.review.spreadsheet import export_sheet

    [view] = views(project, [dataset])
    rows = counted(export_sheet(view, to, signature))
    out.print(f"Wrote {rows} to {to}. Edit them, and write approve or reject under _decision.", soft_wrap=True)


@app.command("import")
def import_edits(
    dataset: str,
    file: Path,
    who: Who,
    why: Why = "",
    replaces: Replaces = None,
    encoding: str = "utf-8",
    project: ProjectDir = HERE,
    as_json: AsJson = False,
) -> None:
    """Read back a sheet from `review export`."""
    from dqx_heal.review.spreadsheet import import_sheet

    [view] = views(project, [dataset])
    imported = import_sheet(view, file, who, why, encoding, replaces or ())
    if as_json:
        print_json(asdict(imported))
        return
    for notice in imported.notices:
        out.print(notice, style="yellow", soft_wrap=True)
    out.print(
        f"{imported.approved} approved, {imported.rejected} rejected, {imported.undecided} undecided, "
        f"{imported.stale} stale or imported before."
    )
    out.print("The next heal applies the decisions." if imported.approved + imported.rejected else "Nothing changed.")


@app.command()
def promote(
    dataset: str,
    signature: str,
    project: ProjectDir = HERE,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show the diff.")] = False,
    show_sensitive: ShowSensitive = False,
) -> None:
    """Add the signature's approved or well-proven fix to the playbook."""
    from dqx_heal.review.masking import Mask
    from dqx_heal.review.promotion import promotion

    [view] = views(project, [dataset])
    change = promotion(view, signature)
    print_promotion(change, Mask(view, show_sensitive))
    if not dry_run:
        change.write()


def print_promotion(change: "Promotion", mask: "Mask") -> None:
    hidden = f"The new entry in {change.path} may quote a sensitive column. --show-sensitive prints it."
    out.print(change.diff(mask) or hidden, soft_wrap=True)
    for warning in change.warnings:
        out.print(f"Warning: {warning}", soft_wrap=True)
