"""`dqx-heal review values`: one answer for each flagged value. `review rules`: the checks to change for right ones."""

from typing import TYPE_CHECKING, Annotated

import typer

from dqx_heal.cli.common import HERE, ProjectDir, out, views
from dqx_heal.cli.learning import FromSheet, ToSheet
from dqx_heal.cli.reviewing import Replaces, ShowSensitive, Who, Why
from dqx_heal.errors import ReviewError
from dqx_heal.model.rule_wording import counted

if TYPE_CHECKING:
    from dqx_heal.healing.view import DatasetView
    from dqx_heal.review.value_answers import AnswersRecorded
    from dqx_heal.review.value_sheet import ValueSheet

app = typer.Typer()


@app.command()
def values(
    dataset: str,
    who: Who,
    to: ToSheet = None,
    filled_sheet: FromSheet = None,
    signature: Annotated[str | None, typer.Option(help="With --to: only the values that break this rule.")] = None,
    why: Why = "",
    replaces: Replaces = None,
    encoding: str = "utf-8",
    project: ProjectDir = HERE,
) -> None:
    """Settle each flagged value with one replacement, now and in later deliveries."""
    from dqx_heal.review.value_sheet import EMPTY, IS_RIGHT, LEAVE_OUT, import_value_sheet, write_value_sheet

    if bool(to) == bool(filled_sheet):
        raise ReviewError("Give either --to or --from.")
    [view] = views(project, [dataset])
    if to:
        written = counted(write_value_sheet(view, to, signature), "value")
        out.print(f"Wrote {written} to {to}. Under `replacement`, write the right value,", soft_wrap=True)
        out.print(f"or {EMPTY}, {LEAVE_OUT} or {IS_RIGHT}. Then read it back with --from.", soft_wrap=True)
    elif filled_sheet:
        sheet, recorded = import_value_sheet(view, filled_sheet, who, why, encoding, replaces or ())
        _print_recorded(sheet, recorded)
        if recorded.rows_awaiting_a_rule:
            _print_rule_changes(view, show_sensitive=False)


def _print_recorded(sheet: "ValueSheet", recorded: "AnswersRecorded") -> None:
    for notice in sheet.notices:
        out.print(notice, style="yellow", soft_wrap=True)
    if corrected := sum(not answer.says_value_is_right for answer in sheet.answers):
        rows = counted(recorded.corrected_rows)
        out.print(f"Answered {counted(corrected, 'value')}: the next heal corrects {rows}, and later ones too.")
    if sheet.left_out:
        out.print(f"The next heal leaves out {counted(recorded.left_out_rows)}. Later ones will wait again.")
    if not sheet.answers and not sheet.left_out:
        out.print("Nothing was recorded.")


@app.command("rules")
def rules_to_change(dataset: str, project: ProjectDir = HERE, show_sensitive: ShowSensitive = False) -> None:
    """Print the changes to the checks that would admit the values which people have called right."""
    [view] = views(project, [dataset])
    _print_rule_changes(view, show_sensitive)


def _print_rule_changes(view: "DatasetView", show_sensitive: bool) -> None:
    from dqx_heal.healing.settle.snapshot import current_snapshot
    from dqx_heal.review.masking import Mask
    from dqx_heal.review.rule_changes import rule_changes

    changes = rule_changes(view, current_snapshot(view), Mask(view, show_sensitive))
    for change in changes:
        out.print(f"{change.request}. The heal after that checks {counted(change.rows)} again.", soft_wrap=True)
        print(change.diff)
    if not changes:
        out.print("No row waits for a change to a rule.")
