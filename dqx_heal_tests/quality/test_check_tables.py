"""Checks that are kept in a table: DQX's own format, and DQX Studio's."""

import json
from datetime import datetime

import pyarrow as pa
import pytest
from databricks.labs.dqx.checks_storage import DataFrameConverter
from databricks.labs.dqx.rule_fingerprint import compute_rule_set_fingerprint_by_metadata
from deltalake import write_deltalake

from dqx_heal.errors import ChecksError, SettingsError
from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse.backend.tables import Table
from dqx_heal.quality.check_sources import checks_digest, list_checks
from dqx_heal_tests.quality.examples import SAVED, project_of
from dqx_heal_tests.support.lake import regex

LATEST = [regex("a", "b")]


def load(table, **options):
    return list_checks(project_of({"table": table.location, **options}), "t", table.session).checks


def save(table, checks, day, run_config_name="default"):
    rows = DataFrameConverter.to_dataframe(table.session(), checks, run_config_name, created_at=datetime(2026, 1, day))
    table.write(rows.coalesce(1))


@pytest.fixture(scope="module")
def central(spark, tmp_path_factory):
    """A checks table, and the dataset's digest after each change to it."""
    table = Table(str(tmp_path_factory.mktemp("checks")), lambda: spark)
    steps = {
        "first": lambda: save(table, SAVED, 1),
        "other dataset": lambda: save(table, [regex("x", "y")], 2, "other"),
        "optimized": lambda: table.execute(f"OPTIMIZE {table.sql_name}"),
        "own rules": lambda: save(table, LATEST, 3),
    }
    digests = {}
    for name, step in steps.items():
        step()
        digests[name] = checks_digest(project_of({"table": table.location}), "t", table.session)
    return {"table": table, **digests}


def test_the_latest_rule_set_is_loaded(central):
    assert load(central["table"]) == LATEST


def test_a_pinned_rule_set_is_loaded(central):
    pinned = compute_rule_set_fingerprint_by_metadata(SAVED)
    assert compute_rule_set_fingerprint_by_metadata(load(central["table"], rule_set_fingerprint=pinned)) == pinned


def test_an_unknown_pin_is_refused(central):
    with pytest.raises(ChecksError, match=r"rule_set_fingerprint nope.*no approved checks"):
        load(central["table"], rule_set_fingerprint="nope")


@pytest.mark.parametrize("change", ["other dataset", "optimized"])
def test_the_digest_ignores_what_leaves_our_rules_alone(central, change):
    assert central[change] == central["first"]


def test_the_digest_changes_with_our_rules(central):
    assert central["own rules"] != central["first"]


@pytest.fixture(scope="module")
def studio_rules(spark, tmp_path_factory):
    rules = [
        ("r1", "C.s.`t`", json.dumps(regex("a", "approved")), "approved"),
        ("r2", "c.s.t", json.dumps(regex("a", "draft")), "draft"),
        ("r3", "c.s.raw", json.dumps(regex("a", "raw")), "approved"),
    ]
    rows = spark.createDataFrame(rules, "rule_id string, table_fqn string, json string, status string")
    table = Table(str(tmp_path_factory.mktemp("studio")), lambda: spark)
    table.write(rows.selectExpr("rule_id", "table_fqn", "parse_json(json) AS `check`", "status").coalesce(1))
    return table


def test_studio_gives_the_approved_rules_of_the_target(studio_rules):
    assert load(studio_rules) == [regex("a", "approved")]


def test_studio_gives_the_rules_of_the_table_that_run_config_name_names(studio_rules):
    assert load(studio_rules, run_config_name="c.s.raw") == [regex("a", "raw")]


def test_a_table_of_another_shape_is_refused(spark, tmp_path):
    write_deltalake(tmp_path, pa.table({"table_fqn": ["c.s.t"], "checks": ["[]"]}))
    with pytest.raises(ChecksError, match="no checks table of DQX or of DQX Studio"):
        load(Table(str(tmp_path), lambda: spark))


def test_studios_shared_quarantine_is_refused_with_the_reason(tmp_path):
    write_deltalake(tmp_path, pa.table({"source_table_fqn": ["c.s.t"], "row_data": ["{}"], "errors": ["[]"]}))
    view = DatasetView(project_of("checks.yaml", quarantine=str(tmp_path)), "t", None)
    with pytest.raises(SettingsError, match=r"DQX Studio's shared quarantine.*many tables"):
        view.quarantine_schema  # noqa: B018
