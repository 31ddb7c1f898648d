"""What review shows of a sensitive value that stands in another column."""

import pytest

from dqx_heal.model.misplaced import NONE_MISPLACED
from dqx_heal.review.figures import figures
from dqx_heal.review.masking import Mask
from dqx_heal.review.summaries import explain
from dqx_heal_tests.support.served import Client, served
from dqx_heal_tests.support.store import Store, row

pytestmark = pytest.mark.wired

SECRET = "739-15-8900"


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    misplaced = NONE_MISPLACED.updated(["pay"], [{"id": "9", "size": "M", "pay": "123-45-6789"}], [])
    rows = [row(1, cells={"size": SECRET, "pay": "M"}), row(2, cells={"size": "grande"})]
    return Store(tmp_path_factory.mktemp("store"), sensitive=["pay"]).heal(rows, misplaced)


each_command = pytest.mark.parametrize("command", [["list"], ["show", "size_known"]])


@each_command
def test_commands_mask_only_it(store, command):
    shown = store.cli(*command, "--json")
    assert SECRET not in shown and "grande" in shown


@each_command
def test_commands_show_it_when_asked(store, command):
    assert SECRET in store.cli(*command, "--json", "--show-sensitive")


def test_explain_masks_it(store):
    assert SECRET not in repr(explain(store.view, ["1"], Mask(store.view)))


def test_the_report_masks_it(store):
    assert SECRET not in repr(figures(store.view))


@pytest.mark.parametrize(
    ("before", "after", "shown"),
    [
        (SECRET, "739 15 8900", ["•••", "•••"]),
        ("739 15 8900", SECRET, ["•••", "•••"]),
        ("grande", "L", ["grande", "L"]),
    ],
)
def test_a_tried_change_masks_both_sides_if_either_holds_it(store, before, after, shown):
    sides = Mask(store.view).before_and_after({"size": before, "pay": "100"}, {"size": after})
    assert sides == {"before": {"size": shown[0]}, "after": {"size": shown[1]}}


def test_pages_mask_it(store):
    with served(store.root) as address:
        pages = [Client(address).get(f"/{name}?dataset=t&signature=size_known").html for name in ("rows", "values")]
    assert [("grande" in page, SECRET in page) for page in pages] == [(True, False)] * 2
