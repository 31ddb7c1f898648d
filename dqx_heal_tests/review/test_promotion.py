"""Turning fixes into playbook entries."""

import re

import pytest
import yaml

from dqx_heal.errors import ReviewError
from dqx_heal.healing.pass_records import Closed, Proposed
from dqx_heal.model.scope import Forms, OtherCells, form_of_change
from dqx_heal.review.masking import Mask
from dqx_heal.review.playbook_text import append_entries, remove_entries
from dqx_heal.review.promotion import promotion
from dqx_heal.settings.documents import TextLoader
from dqx_heal_tests.support.store import Store, rival, row

pytestmark = pytest.mark.wired

DIGITS_ONLY = [{"op": "regexp_replace", "pattern": "[^0-9]"}]


def promoted_entry(store, signature):
    [entry] = yaml.safe_load(promotion(store.view, signature).after)["playbooks"]
    return entry


def approved_entry(folder, steps, values):
    """Approve a rival for the rows with these values, and promote it."""
    rows = [row(key, "pay_type", {"pay": value}) for key, value in enumerate(values)]
    store = Store(folder).heal(rows, rivals=[rival("pay_type", {"pay": steps}, only_values=values)])
    store.cli("approve", "pay_type", "--rival", 1)
    return promoted_entry(store, "pay_type")


def covered(entry, values):
    patterns = [re.sub(r"\\(.)", r"\1", each) for each in re.findall(r"rlike '(.*?\$)'", entry["where"])]
    return [value for value in values if any(re.search(pattern, value) for pattern in patterns)]


def test_an_approved_fix_is_promoted_for_the_form_of_its_values(tmp_path):
    entry = approved_entry(tmp_path, DIGITS_ONLY, [f"ORD-{number}" for number in range(970, 1030)])
    assert covered(entry, ["ORD-123", "ORD-4567", "RET-123", "ORD-1", "123"]) == ["ORD-123", "ORD-4567"]
    assert "970" not in entry["where"]


def test_letters_that_a_fix_keeps_are_no_part_of_the_form(tmp_path):
    entry = approved_entry(tmp_path, ["upper"], ["ab-1", "cd-2"])
    assert covered(entry, ["xyz-9", "xy 9"]) == ["xyz-9"]


def test_a_fix_for_some_values_of_several_columns_is_not_promoted_for_all(tmp_path):
    store = Store(tmp_path).heal([row(1)])
    fix = rival("pay_type", {"pay": ["upper"], "note": ["upper"]}, only_values=["x\x1fy"])
    closed = store.view.tables.journal.latest(Closed).model_copy(update={"merged_by_fix": {fix.id: 10}})
    store.tables.journal.add(Proposed(pass_no=1, stage="probe", fixes=[fix]), closed)
    with pytest.raises(ReviewError, match="only for some values"):
        promotion(store.view, "pay_type")


def test_a_promoted_mapping_needs_no_condition(tmp_path):
    entry = approved_entry(tmp_path, [{"op": "map_values", "mapping": {"ten": "10"}}], ["ten"])
    assert ("where" in entry, entry["params"]["mapping"]) == (False, {"ten": "10"})


def test_a_well_proven_fix_keeps_to_the_forms_that_had_a_witness(tmp_path):
    store = Store(tmp_path).heal([row(1)])
    forms = Forms(changes=(form_of_change(["12 kg"], ["12"], with_letters=True),), with_letters=True)
    fix = rival("pay_type", {"pay": DIGITS_ONLY}, forms=forms, only_values=["${x}'"])
    closed = store.view.tables.journal.latest(Closed).model_copy(update={"merged_by_fix": {fix.id: 10}})
    store.tables.journal.add(Proposed(pass_no=1, stage="probe", fixes=[fix]), closed)
    entry = promoted_entry(store, "pay_type")
    assert covered(entry, ["34 kg", "34 lb", "${x}'"]) == ["34 kg", "${x}'"]
    assert "${" not in entry["where"]


def store_with_proven_fix(folder, sensitive=(), **scope):
    """Return a store in which a fix that drops `$` has merged ten rows."""
    store = Store(folder, sensitive=list(sensitive)).heal([row(1)])
    fix = rival("pay_type", {"pay": DIGITS_ONLY}, **({"only_values": ["$5", "US$5"]} | scope))
    closed = store.view.tables.journal.latest(Closed).model_copy(update={"merged_by_fix": {fix.id: 10}})
    store.tables.journal.add(Proposed(pass_no=1, stage="probe", fixes=[fix]), closed)
    return store


IN_DOLLARS = OtherCells(one_of={"currency": ("", "USD")})


def test_a_promoted_fix_keeps_its_condition_on_other_cells(tmp_path):
    store = store_with_proven_fix(tmp_path, other_cells=IN_DOLLARS)
    where = promoted_entry(store, "pay_type")["where"]
    assert re.fullmatch(r"\(`pay` rlike .* or `pay` rlike .*\) and .*", where)
    assert where.endswith(" and coalesce(cast(`currency` AS STRING), '') IN ('', 'USD')")
    change = promotion(store.view, "pay_type")
    results = [change.result({"pay": "$7", "currency": currency}) for currency in ("USD", None, "CAD")]
    assert (results, change.warnings) == ([{"pay": "7"}, {"pay": "7"}, {}], ())


def test_a_condition_on_a_sensitive_column_is_not_shown(tmp_path):
    store = store_with_proven_fix(tmp_path, sensitive=["currency"], other_cells=IN_DOLLARS)
    assert promotion(store.view, "pay_type").diff(Mask(store.view)) is None


@pytest.mark.parametrize(
    ("scope", "words"),
    [
        ({"except_rows": ["a"]}, "left some rows alone"),
        ({"tabled": True}, "checked against each row"),
        ({"needs": ["size_known"]}, "also broke another rule"),
        ({"forms": Forms(bounds=(1, 9))}, "usual range"),
        ({"forms": Forms(guarded=True)}, "lose a digit or a letter"),
        ({"other_cells": OtherCells(one_of={"address.country": ("GB",)})}, "other cells agreed"),
        ({"other_cells": OtherCells(unlike={"shipped": "^13"})}, "does not fit its column's type"),
    ],
)
def test_a_limit_that_the_entry_lacks_is_named(tmp_path, scope, words):
    store = store_with_proven_fix(tmp_path, **scope)
    [warning] = promotion(store.view, "pay_type").warnings
    assert words in warning


def test_a_promoted_vote_warns_that_it_asks_no_veto(tmp_path):
    store = Store(tmp_path).heal([row(1)])
    fix = rival("pay_type", {}, method="peers", tabled=True, tabled_columns=["pay"], determinant=["size"])
    closed = store.view.tables.journal.latest(Closed).model_copy(update={"merged_by_fix": {fix.id: 10}})
    store.tables.journal.add(Proposed(pass_no=1, stage="probe", fixes=[fix]), closed)
    assert promoted_entry(store, "pay_type")["strategy"] == "fill_from_peers"
    [warning] = promotion(store.view, "pay_type").warnings
    assert "other cells" in warning and "The new rule asks only the peers." in warning


def test_the_command_prints_the_limits_that_the_entry_lacks(tmp_path):
    store = store_with_proven_fix(tmp_path, except_rows=["a"])
    assert "left some rows alone" in store.cli("promote", "pay_type", "--dry-run")


def test_a_cause_without_a_proven_fix_is_refused(tmp_path):
    with pytest.raises(ReviewError, match="no fix that was approved"):
        promotion(Store(tmp_path).heal([row(1)]).view, "size_known")


OURS = """# ours
playbooks:
  - rule_name: a   # why
    priority: 010
    params: &p {mapping: {NO: 007, TRUE: "x", n/a: null, 1e3: ~}}
  - {rule_name: b, params: *p}
# the end
"""
THREE = """playbooks:
  # lesson 12, from 2 answers
  - rule_name: a
    params: {mapping: {x: y}}
  # ours
  - rule_name: b
    where: |
      x > 1
  - {rule_name: c}
# the end
"""
NEW = {"rule_name": "c", "params": {"mapping": {"null": None, "a: b": "007", "": "é\n"}}}


@pytest.mark.parametrize(
    "text", [OURS, OURS.rstrip(), "\ufeff" + OURS.replace("\n", "\r\n"), OURS.replace("\n  ", "\n"), "# ours\n", ""]
)
def test_promotion_only_adds_to_a_playbook(text):
    after = append_entries(text, [NEW], "by\nann")
    assert after.startswith(text) and "# by ann" in after
    assert yaml.load(after, TextLoader)["playbooks"][-1] == NEW


@pytest.mark.parametrize("listed", ["", "[]", "null", "[{rule_name: a}]", "[] # none yet"])
def test_promotion_adds_to_a_list_in_any_style(listed):
    after = append_entries(f"# ours\nplaybooks: {listed}\n", [NEW], "by ann")
    assert after.startswith("# ours\n") and yaml.load(after, TextLoader)["playbooks"][-1] == NEW


@pytest.mark.parametrize(("index", "lines"), [(0, [1, 2, 3]), (1, [5, 6, 7]), (2, [8])])
def test_removing_an_entry_removes_only_what_belongs_to_it(index, lines):
    kept = [line for number, line in enumerate(THREE.splitlines(keepends=True)) if number not in lines]
    assert remove_entries(THREE, [index], comment="lesson 12,") == "".join(kept)


@pytest.mark.parametrize("text", [OURS, "playbooks: [{rule_name: a}, {rule_name: b}]\n"])
def test_an_entry_that_others_depend_on_is_left_to_its_author(text):
    with pytest.raises(ReviewError, match="by hand"):
        remove_entries(text, [0])


def test_spark_holds_a_promoted_entry_to_its_condition_on_other_cells(spark, tmp_path):
    condition = OtherCells(one_of={"currency": ("", "US$")}, unlike={"shipped": r"^1[3-9]/"})
    where = promoted_entry(store_with_proven_fix(tmp_path, other_cells=condition), "pay_type")["where"]
    rows = [(1, "$7", "US$", None), (2, "$7", None, "01/13"), (3, "$7", "CAD", None), (4, "$7", "US$", "13/01")]
    frame = spark.createDataFrame(rows, "id int, pay string, currency string, shipped string")
    assert sorted(each["id"] for each in frame.where(where).collect()) == [1, 2]
