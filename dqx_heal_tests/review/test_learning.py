"""Questions, and the lessons that their answers teach."""

import pytest
import yaml

from dqx_heal.errors import ReviewError
from dqx_heal.healing.propose.past_feedback import teaching_of
from dqx_heal.review import backlog
from dqx_heal.review.asking import preview
from dqx_heal_tests.support.store import SIGNATURES, Store, change, read_sheet, row, save_sheet

pytestmark = pytest.mark.wired

RULES = {signature.id: signature for signature in SIGNATURES}
LARGE = [row(key, cells={"size": "large"}) for key in range(30)]
UNKNOWN = [row(key, cells={"size": "?"}) for key in (30, 31)]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return Store(tmp_path_factory.mktemp("store")).heal([*LARGE, *UNKNOWN])


@pytest.fixture
def store(original, tmp_path):
    return original.copied(tmp_path)


@pytest.fixture
def lesson_id(store):
    answer(store, 0, "L")
    answer(store, 1, "L")
    return store.json("lessons")[0]["id"]


def lessons(store):
    return [(lesson["says"], lesson["status"]) for lesson in store.json("lessons")]


def answer(store, key, size):
    store.cli("fix", "--row", store.id_of(LARGE[key]), "--set", f"size={size}", "--who", "ann")


def ask(store):
    store.cli("ask", "--rows", 2, "--to", store.root / "ask.csv")
    return read_sheet(store.root / "ask.csv")


def test_a_question_says_how_many_other_rows_its_answer_may_fix(store):
    assert ask(store)[0]["_reason"].startswith("your answer may also fix 29 other rows: they have the same size")


def test_agreeing_answers_become_a_lesson(store, lesson_id):
    assert lessons(store)[0] == ("'large' means 'L'", "active")


def test_rows_that_a_lesson_covers_are_not_asked_about(store, lesson_id):
    assert {line["size"] for line in ask(store)} == {"?"}


def test_a_sheet_outlives_a_pass_that_changed_nothing_in_its_rows(store, tmp_path):
    store.cli("export", "--to", sheet := tmp_path / "all.csv")
    answer(store, 0, "L")
    patched = {"patch": {"size": "M"}, "history": [change("size_known", {"size": "M"}, run_id="run-2")]}
    store.heal([UNKNOWN[0], UNKNOWN[1] | patched])
    save_sheet(sheet, [line | {"_decision": "reject"} for line in read_sheet(sheet) if line["size"] == "?"])
    assert "1 rejected, 0 undecided, 1 stale" in store.cli("import", sheet)


def preview_of(store, size):
    [asked] = backlog.waiting_rows_by_id(store.view, [LARGE[1]["row_id"]])
    return preview(store.view, asked, {"size": size})


def test_a_preview_counts_the_rows_that_a_second_answer_would_fix(store):
    answer(store, 0, "L")
    agreeing = preview_of(store, "L")
    assert (agreeing.rows, agreeing.examples[0]) == (28, ({"size": "large"}, {"size": "L"}))


def test_a_preview_shows_that_a_contradicting_answer_would_suspend_the_lesson(store):
    answer(store, 0, "L")
    contradicting = preview_of(store, "S")
    assert (contradicting.rows, contradicting.lessons[0].status) == (0, "suspended")


def test_one_decision_about_many_named_rows_is_one_answer(store):
    ids = [word for each in LARGE[:3] for word in ("--row", store.id_of(each))]
    store.cli("fix", *ids, "--steps", "size: [{op: map_values, mapping: {large: S}}]")
    assert len(store.json("lessons")[0]["answers"]) == 1


def test_an_applied_answer_is_read_from_the_history_without_our_own_fixes(store):
    waiting = row(40, cells={"size": "huge", "pay": " 5"}, first_violations=["size_known", "pay_type"])
    waiting |= {"history": [change("pay_type", {"pay": "5"})], "patch": {"pay": "5"}}
    store.heal([waiting])
    store.cli("fix", "--row", store.id_of(waiting), "--set", "size=L")
    [before] = teaching_of(store.view, RULES).answers
    [decision] = store.open_pass()
    edit = change("size_known", {"size": "L"}, fix_id=decision["decision_id"], source="person", method="edit")
    store.close_pass([waiting | {"status": "merged", "history": [*waiting["history"], edit]}])
    assert teaching_of(store.view, RULES).answers == [before]
    assert (before.flagged, before.before["size"], before.after["size"]) == (("size",), "huge", "L")


def test_a_lesson_is_promoted_to_the_playbook(store, lesson_id):
    store.cli("lessons", "--promote", lesson_id)
    [entry] = yaml.safe_load((store.root / "playbooks/t.yaml").read_text())["playbooks"]
    assert (entry["rule_name"], entry["params"]) == ("size_known", {"column": "size", "mapping": {"large": "L"}})


def test_a_promoted_lesson_warns_that_it_asks_no_veto(store, lesson_id):
    assert "Warning: The lesson left a row alone if its other cells" in store.cli("lessons", "--promote", lesson_id)


def test_a_lesson_is_promoted_only_once(store, lesson_id):
    store.cli("lessons", "--promote", lesson_id)
    with pytest.raises(ReviewError, match="already has"):
        store.cli("lessons", "--promote", lesson_id)


def test_a_lesson_can_be_withdrawn(store, lesson_id):
    store.cli("lessons", "--withdraw", lesson_id)
    assert lessons(store) == [("'large' means 'L'", "withdrawn")]


def test_withdrawing_an_unknown_lesson_is_refused(store):
    with pytest.raises(ReviewError, match="no lesson"):
        store.cli("lessons", "--withdraw", "nonesuch")
