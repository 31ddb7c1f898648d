"""The page "Teach", and keeping a lesson in the playbook."""

import pytest

from dqx_heal.healing.pass_records import Closed, Proposed
from dqx_heal_tests.support.store import decided, rival, row

pytestmark = pytest.mark.wired

LARGE = [row(key, cells={"size": "large"}) for key in range(30)]


def answer(store, rows, size="L"):
    for each in rows:
        store.cli("fix", "--row", store.id_of(each), "--set", f"size={size}")


def statuses(store):
    return [each["status"] for each in store.json("lessons") if each["kind"] == "mapping"]


@pytest.fixture
def taught(store, client):
    answer(store.heal(LARGE), LARGE[:2])
    return client.get("/teach")


def test_an_answer_shows_what_else_it_would_fix_before_it_counts(store, client):
    answer(store.heal(LARGE), LARGE[:1])
    preview = client.get("/teach").press("See what else", {"The right size": "L"})
    assert ("also fix about 28 other rows" in preview.text, len(decided(store))) == (True, 1)
    assert "In use" in preview.press("Save my answer").text


def test_a_word_for_a_whole_number_teaches_nothing(store, client):
    store.heal([row(key, "pay_type", {"pay": "3x"}) for key in range(3)])
    after = client.get("/teach").press("See what else", {"The right pay": "three"})
    assert ("Nothing was saved: pay must be a whole number" in after.text, store.json("lessons")) == (True, [])


def test_a_lesson_is_shown_in_words_with_examples_before_it_is_kept(store, taught):
    offer = taught.follow("Always fix it this way")
    assert "Change size from 'large' to 'L'. It would make these changes, for example: size large → L" in offer.text
    assert not store.read_playbook().entries
    offer.press("Yes, always")
    assert [entry.params.mapping for _, entry in store.read_playbook().entries] == [{"large": "L"}]


def test_a_rule_that_the_person_has_not_seen_is_refused(store, taught):
    taught.follow("Always fix it this way").press("Yes, always", {"seen": "another diff"})
    assert not store.read_playbook().entries


def test_withdrawing_a_kept_lesson_removes_its_entry(store, taught):
    after = taught.follow("Always fix it this way").press("Yes, always").press("Stop using this")
    assert ("Its standing rule is removed too" in after.text, store.read_playbook().entries) == (True, ())


def test_a_withdrawn_lesson_can_be_taught_again(store, taught):
    taught.press("Stop using this")
    assert statuses(store) == ["withdrawn"]
    answer(store, LARGE[2:4])
    assert statuses(store) == ["active"]


def test_a_lesson_about_one_typo_is_never_kept_as_a_rule_for_all_words(store, client):
    rows = [
        row(key, "name_known", {"name": name}) for key, name in enumerate(["teea", "teea", "teea", "cofee", "juise"])
    ]
    store.heal(rows, good=[{"name": name} for name in ("tea", "coffee", "juice") * 5])
    for each in rows[:2]:
        store.cli("fix", "--row", store.id_of(each), "--set", "name=tea")
    page = client.get("/teach")
    offers = [client.get(link.attributes["href"]) for link in page.links if link.label.startswith("Always fix")]
    assert ["Change name from 'teea' to 'tea'." in offer.text for offer in offers] == [True]


@pytest.mark.parametrize("path", ["/teach", "/find"])
def test_the_flagged_cell_of_a_whole_row_offers_the_allowed_values(store, client, path):
    store.heal(LARGE)
    page = client.get(path, dataset="t", key="1")
    choices = page.control("The right size").attributes["list"]
    assert f'<datalist id="{choices}" data-complete><option value="S">' in page.html


def test_the_offer_of_a_standing_rule_names_the_limits_that_it_lacks(store, client):
    fix = rival("size_known", {"size": ["upper"]}, only_values=["s"], except_rows=["another row"])
    store.heal([row(1, cells={"size": "s"})])
    closed = store.view.tables.journal.latest(Closed).model_copy(update={"merged_by_fix": {fix.id: 10}})
    store.tables.journal.add(Proposed(pass_no=1, stage="probe", fixes=[fix]), closed)
    assert "Take care. The fix left some rows alone" in client.get("/playbook?dataset=t&signature=size_known").text
