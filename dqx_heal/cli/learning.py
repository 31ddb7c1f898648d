"""The commands of `dqx-heal review` that ask for answers, list lessons, audit merged rows and take a fix back."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dqx_heal.cli.common import HERE, AsJson, ProjectDir, out, print_json, print_table, views
from dqx_heal.cli.reviewing import ShowSensitive, Who, Why, print_promotion
from dqx_heal.errors import ReviewError
from dqx_heal.model.rule_wording import counted

if TYPE_CHECKING:
    from dqx_heal.healing.view import DatasetView
    from dqx_heal.review.masking import Mask

app = typer.Typer()
ToSheet = Annotated[Path | None, typer.Option("--to", help="A CSV file to write. Sensitive columns are not masked.")]
FromSheet = Annotated[Path | None, typer.Option("--from", help="That sheet, filled in.")]
SHOWN_UNCONFIRMED = 10
SHOWN_CHARACTERS = 200  # of a fix's steps


@app.command()
def ask(
    dataset: str, rows: Annotated[int, typer.Option(min=1, max=200)] = 5, to: ToSheet = None, project: ProjectDir = HERE
) -> None:
    """Pick the waiting rows whose answers would fix most others."""
    from dqx_heal.model.reasons.reason import combine, read_reason
    from dqx_heal.review.asking import questions
    from dqx_heal.review.masking import Mask
    from dqx_heal.review.queue_rows import review_id
    from dqx_heal.review.spreadsheet import write_sheet

    [view] = views(project, [dataset])
    asked = questions(view, rows)
    if to:
        sheet_rows = [each.row | {"reason": combine(each.reason, read_reason(each.row["reason"]))} for each in asked]
        write_sheet(sheet_rows, to)
    if not asked:
        out.print("Nothing waits for an answer.")
        return
    mask = Mask(view)
    lines = [
        {"row": review_id(each.row), "key": mask.key_text(each.row["key"])}
        | {"may also fix": each.similar_rows, "why": each.in_common}
        for each in asked
    ]
    print_table("Worth asking", lines)
    if to:
        out.print(f"Correct them in {to}, write approve under _decision, and run `review import`.", soft_wrap=True)
    else:
        out.print("Next: add --to FILE for a sheet, or use `review fix --row ROW --set`.", soft_wrap=True)


@app.command()
def lessons(
    dataset: str,
    who: Who,
    withdraw: Annotated[
        str | None, typer.Option(help="Stop using the lesson with this id, in the playbook too.")
    ] = None,
    promote: Annotated[str | None, typer.Option(help="Add the lesson with this id to the playbook.")] = None,
    why: Why = "",
    project: ProjectDir = HERE,
    show_sensitive: ShowSensitive = False,
    as_json: AsJson = False,
) -> None:
    """List what the answers have taught, or withdraw or promote one lesson."""
    from dqx_heal.review.lessons import withdraw_lesson
    from dqx_heal.review.masking import Mask
    from dqx_heal.review.promotion import lesson_promotion

    [view] = views(project, [dataset])
    mask = Mask(view, show_sensitive)
    if withdraw and promote:
        raise ReviewError("Give either --withdraw or --promote.")
    if withdraw:
        out.print(f"Withdrawn: {mask.reason(withdraw_lesson(view, withdraw, who, why).says)}", soft_wrap=True)
    elif promote:
        change = lesson_promotion(view, promote)
        print_promotion(change, mask)
        change.write()
    else:
        _print_lessons(view, mask, as_json)


def _print_lessons(view: "DatasetView", mask: "Mask", as_json: bool) -> None:
    from dqx_heal.review.lessons import list_lessons

    lessons = [mask.lesson(lesson) for lesson in list_lessons(view)]
    if as_json:
        print_json(lessons)
        return
    left_out = [lesson for lesson in lessons if lesson["status"] == "unconfirmed"][SHOWN_UNCONFIRMED:]
    lines = [
        {"id": each["id"], "column": each["column"], "lesson": each["says"], "answers": len(each["answers"])}
        | {"status": f"{each['status']}: {each['why']}" if each["why"] else each["status"]}
        for each in lessons
        if each not in left_out
    ]
    print_table("Lessons", lines)
    if left_out:
        out.print(f"--json has {len(left_out)} more that are unconfirmed.")
    if not lessons:
        out.print("No lesson yet. See `review ask`.")


@app.command()
def audit(
    dataset: str,
    who: Who,
    rows: Annotated[int, typer.Option(min=1, max=10_000, help="How many to draw.")] = 60,
    to: ToSheet = None,
    marked_sheet: FromSheet = None,
    encoding: str = "utf-8",
    why: Why = "",
    replaces: Annotated[list[str] | None, typer.Option(help="A row whose earlier mark yours overrules.")] = None,
    project: ProjectDir = HERE,
    as_json: AsJson = False,
) -> None:
    """Draw merged rows to mark right or wrong, read the marks back, and state the error bound."""
    from dqx_heal.review.audit import audit_sample, mark_merged_rows, write_audit_sheet
    from dqx_heal.review.sheet_files import read_marked_lines

    [view] = views(project, [dataset])
    if to and marked_sheet:
        raise ReviewError("Give either --to or --from.")
    if to:
        drawn = audit_sample(view, rows)
        write_audit_sheet(drawn, to)
        out.print(f"Wrote {counted(len(drawn))} to {to}. Write right or wrong under _mark in each.", soft_wrap=True)
        return
    blamed = []
    if marked_sheet:
        is_right = {name: marked.is_right for name, marked in read_marked_lines(marked_sheet, encoding).items()}
        blamed = mark_merged_rows(view, is_right, who, why, replaces or ())
    _print_bounds(view, as_json)
    if as_json:
        return
    fates = {"playbook": "is in the playbook, which you must change", "person": "was a person's"}
    for fix in blamed:
        out.print(f"Fix {fix.fix_id} {fates.get(fix.source, 'is suspended')}: {fix.description}", soft_wrap=True)
        out.print(f"To take its rows back: dqx-heal review undo {dataset} {fix.fix_id}", soft_wrap=True)


def _print_bounds(view: "DatasetView", as_json: bool) -> None:
    from dqx_heal.healing.propose.past_feedback import fixes_by_id
    from dqx_heal.review.audit import error_bounds
    from dqx_heal.review.masking import Mask

    bounds = error_bounds(view)
    if as_json:
        overall = asdict(bounds.overall) | {"upper": bounds.overall.upper}
        by_fix = {fix_id: asdict(bound) | {"upper": bound.upper} for fix_id, bound in bounds.by_fix.items()}
        print_json({"overall": overall, "by_fix": by_fix, "merged_since": bounds.merged_since})
        return
    out.print(f"Error among merged rows: {bounds.in_words()}.", soft_wrap=True)
    mask = Mask(view)
    does = {fix.id: f"{fix.signature}: {mask.fix(fix)[:SHOWN_CHARACTERS]}" for fix in fixes_by_id(view).values()}
    lines = [{"fix": name, "does": does.get(name, "a decision"), "error": each} for name, each in bounds.by_fix.items()]
    print_table("By fix", lines)
    if not bounds.overall.marked:
        out.print(f"Next: dqx-heal review audit {view.name} --to audit.csv")


@app.command()
def undo(dataset: str, fix: str, who: Who, why: Why = "", project: ProjectDir = HERE) -> None:
    """Take one fix's rows back out of the target. An inferred fix is not proposed again."""
    from dqx_heal.orchestration.undoing import undo_fix_in_dataset

    [view] = views(project, [dataset])
    for line in undo_fix_in_dataset(view, fix, who, why):
        out.print(line, soft_wrap=True)


@app.command("remove-entry")
def remove_entry(
    dataset: str, fix: Annotated[str, typer.Argument(help="Its id, as an undo prints it.")], project: ProjectDir = HERE
) -> None:
    """Remove from the playbook the entry that makes a fix."""
    from dqx_heal.review.entry_removal import remove_entries_of_fix

    [view] = views(project, [dataset])
    out.print(f"Removed the entry from {remove_entries_of_fix(view, fix)}.")
