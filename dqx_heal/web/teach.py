"""The page "Teach": the most useful questions one at a time, and the lessons learnt from the answers."""

from typing import Any

from starlette.responses import Response

from dqx_heal.healing.settle.snapshot import Snapshot
from dqx_heal.model.lesson import Lesson
from dqx_heal.review.asking import MAX_QUESTIONS, Question, preview
from dqx_heal.review.entry_removal import entries_of_lesson, lessons_in_playbook
from dqx_heal.review.lessons import list_lessons, withdraw_lesson
from dqx_heal.review.masking import Mask
from dqx_heal.review.promotion import can_be_promoted
from dqx_heal.review.queue_rows import current_cells
from dqx_heal.web.browser_memory import Notice
from dqx_heal.web.deciding import read_corrections
from dqx_heal.web.playbook_page import PLAYBOOK_LOCK
from dqx_heal.web.shown_rows import cell_changes, flagged_cells, shown_row
from dqx_heal.web.visit import Visit, go_to, url


def teach(visit: Visit) -> Response:
    view = visit.view_or_fullest()
    if view is None:
        return go_to("/")
    site = visit.site
    mask = Mask(view)
    snapshot = site.snapshot(view)
    number = min(visit.number("question"), MAX_QUESTIONS)
    questions = site.questions(view, number)
    lessons = site.cached_until_any_change(view, "lessons", lambda: list_lessons(view, site.learning(view)))
    promoted = set(lessons_in_playbook(view.playbook))
    return visit.page(
        "teach",
        dataset=view.name,
        number=number,
        here=url("/teach", dataset=view.name, question=number),
        question=_shown_question(questions[-1], snapshot, mask) if len(questions) == number else None,
        lessons=[_shown_lesson(lesson, mask) | {"is_kept": lesson.id in promoted} for lesson in lessons],
        waiting=bool(snapshot.causes),
    )


def _shown_question(question: Question, snapshot: Snapshot, mask: Mask) -> dict[str, Any]:
    row = question.row
    rules = [mask.rule(snapshot.rule(signature)) for signature in row["violations"] or [row["signature"]]]
    return shown_row(row, mask) | {
        "wants": [rule.wants for rule in rules],
        "flagged": flagged_cells(row, snapshot, mask),
        "similar_rows": question.similar_rows,
    }


def _shown_lesson(lesson: Lesson, mask: Mask) -> dict[str, Any]:
    promotable = can_be_promoted(lesson) and not mask.hides(lesson.column)
    return mask.lesson(lesson) | {"answers": len(lesson.answers), "can_be_promoted": promotable}


def preview_answer(visit: Visit) -> Response:
    """Show what else an answer would fix. Nothing is recorded until the person confirms it on that page."""
    view = visit.view()
    mask = Mask(view)
    _, row, cells = read_corrections(visit, view, review_ids=None)[0]  # the page asks about one row
    effect = preview(view, row, cells, visit.site.learning(view))
    return visit.page(
        "preview",
        key=mask.key(row["key"]),
        answer=cell_changes(current_cells(row), cells, mask),
        rows=effect.rows,
        examples=[cell_changes(before, after, mask) for before, after in effect.examples],
        lessons=[_shown_lesson(lesson, mask) for lesson in effect.lessons],
        again=visit.fields_to_resend(),
        back=visit.back,
    )


def stop_using_lesson(visit: Visit) -> Response:
    view = visit.view()
    with PLAYBOOK_LOCK:
        was_promoted = bool(entries_of_lesson(view.playbook, visit.text("lesson")))
        lesson = withdraw_lesson(view, visit.text("lesson"), visit.who)
    if lesson.kind == "refusal":
        return visit.go_back(Notice("This fix is allowed again, also in later files.", can_apply=True))
    rule = " Its standing rule is removed too." if was_promoted else ""
    says = Mask(view).reason(lesson.says)
    return visit.go_back(Notice(f"No longer in use: {says}.{rule} Rows that it has corrected stay as they are."))
