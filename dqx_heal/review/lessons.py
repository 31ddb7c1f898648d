"""Lists and withdraws the lessons that people's answers have taught."""

from dqx_heal.errors import ReviewError
from dqx_heal.healing.propose.past_feedback import refusals
from dqx_heal.healing.view import DatasetView
from dqx_heal.healing.writer import Mailbox
from dqx_heal.lakehouse.control.feedback import WITHDRAWN
from dqx_heal.model.lesson import Lesson
from dqx_heal.review.asking import Learning, learn_from_answers
from dqx_heal.review.entry_removal import remove_entries_of_lesson

_STATUS_ORDER = ("active", "suspended", "unconfirmed", "withdrawn")


def list_lessons(view: DatasetView, learning: Learning | None = None) -> list[Lesson]:
    """Return the lessons, active ones first. Lessons on which source to trust are read from the latest heal."""
    all_lessons = (learning or learn_from_answers(view)).all_lessons
    lessons = [
        *(
            all_lessons.unless_refused(lesson)
            for lesson in all_lessons.sample.teaching.saved_lessons
            if lesson.kind == "trust"
        ),
        *(value_lesson.lesson for value_lesson in all_lessons.value_lessons),
        *(lesson for _, lesson in refusals(view.tables.feedback.in_force())),
    ]
    return sorted(lessons, key=lambda lesson: (_STATUS_ORDER.index(lesson.status), -len(lesson.answers), lesson.column))


def find_lesson(view: DatasetView, lesson_id: str) -> Lesson:
    for lesson in list_lessons(view):
        if lesson.id == lesson_id:
            return lesson
    raise ReviewError(f"{view.name} has no lesson {lesson_id}. See `review lessons`.")


def withdraw_lesson(view: DatasetView, lesson_id: str, who: str, why: str = "") -> Lesson:
    """Stop later passes from using a lesson, and remove the entries that it was promoted to. Its merged rows stay."""
    lesson = find_lesson(view, lesson_id)
    remove_entries_of_lesson(view, lesson_id)
    Mailbox(view.tables).feedback.add([{"kind": WITHDRAWN, "subject": lesson_id}], who, why)
    return lesson
