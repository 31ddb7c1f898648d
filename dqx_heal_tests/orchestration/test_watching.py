"""An idle deployment on remote Spark must let its compute stop."""

import time
from types import SimpleNamespace

import pyarrow as pa
import pytest
import yaml
from databricks.sdk.service.catalog import GenerateTemporaryTableCredentialResponse as Credential
from deltalake import DeltaTable, write_deltalake

from dqx_heal.orchestration import watching
from dqx_heal.orchestration.unity_catalog import Catalog, storage_options
from dqx_heal.settings.project import Project
from dqx_heal_tests.support.lake import COUNTRY

pytestmark = pytest.mark.wired


def commit(path):
    write_deltalake(path, pa.table({"id": [1]}), mode="append")


class Deployment:
    """Ticks on a clock of its own, and notes when a tick would have queried Spark."""

    def __init__(self, folder, monkeypatch, **watch):
        (folder / "checks.yaml").write_text(yaml.safe_dump([COUNTRY]))
        dataset = {"key": "id", "checks": f"{folder}/checks.yaml", "quarantine": "c.s.bad", "target": "c.s.good"}
        self.project = Project(
            storage="c.heal",
            playbooks=str(folder),
            spark={"remote": "databricks"},
            watch=watch,
            datasets={"t": dataset},
        )
        self.now = self.start = time.time() // 1
        self.cursor = None
        self.version = 0
        self.queries = []  # the second of each
        monkeypatch.setattr(watching, "time", SimpleNamespace(time=lambda: self.now))
        monkeypatch.setattr(watching, "current_inputs", self.inputs)

    def inputs(self, view):
        self.queries.append(self.now - self.start)
        return SimpleNamespace(quarantine="x", model_dump=lambda: [self.version, len(view.playbook.entries)])

    def changes(self, ticks):
        """Run some ticks, 15 seconds apart, and count the changes that they report."""
        count = 0
        for _ in range(ticks):
            watcher = watching.Watcher(self.project, None, self.cursor)
            count += len(watcher.find_changes())
            self.cursor = watcher.state.model_dump_json(exclude_defaults=True)
            self.now += 15
        return count


@pytest.fixture
def with_tokens(tmp_path, workspace, monkeypatch):
    """A deployment whose quarantine's log the catalog lets us read, after its first poll."""
    commit(tmp_path / "bad")
    commit(tmp_path / "bad")
    workspace.tables["c.s.bad"] = {"url": str(tmp_path / "bad")}
    deployment = Deployment(tmp_path, monkeypatch)
    assert deployment.changes(1) == 1
    deployment.queries.clear()
    return deployment


def test_an_unchanged_table_costs_no_query(with_tokens):
    assert (with_tokens.changes(8), with_tokens.queries) == (0, [])


def test_a_commit_costs_one_query(with_tokens, tmp_path):
    commit(tmp_path / "bad")
    with_tokens.version += 1
    assert (with_tokens.changes(3), len(with_tokens.queries)) == (1, 1)


def test_a_commit_that_changes_no_data_costs_no_query(with_tokens, tmp_path):
    assert DeltaTable(tmp_path / "bad").optimize.compact()["numFilesRemoved"] == 2
    assert (with_tokens.changes(3), with_tokens.queries) == (0, [])


def test_a_new_playbook_costs_one_query(with_tokens, tmp_path):
    entry = "{rule_name: r, priority: 1, strategy: reject_rows, params: {reason: x}}"
    (tmp_path / "t.yaml").write_text(f"playbooks: [{entry}]")
    assert (with_tokens.changes(3), len(with_tokens.queries)) == (1, 1)


def test_a_file_added_to_a_folder_of_references_costs_one_query(with_tokens, tmp_path):
    folder = tmp_path / "shops.csv"
    folder.mkdir()
    (folder / "a.csv").write_text("shop\na\n")
    dataset = with_tokens.project.datasets["t"].model_copy(update={"references": {"shops": str(folder)}})
    with_tokens.project = with_tokens.project.replace(datasets={"t": dataset})
    with_tokens.changes(3)
    with_tokens.queries.clear()
    (folder / "b.csv").write_text("shop\nb\n")
    with_tokens.version += 1
    assert (with_tokens.changes(3), len(with_tokens.queries)) == (1, 1)


@pytest.fixture
def without_tokens(tmp_path, workspace, monkeypatch):
    workspace.tables["c.s.bad"] = {}
    return lambda **watch: Deployment(tmp_path, monkeypatch, **watch)


def test_without_tokens_the_queries_back_off_to_the_idle_interval(without_tokens):
    deployment = without_tokens(idle_seconds=120)
    deployment.changes(24)
    assert deployment.queries == [0, 15, 45, 105, 225, 345]


def test_a_change_resets_the_backoff(without_tokens):
    deployment = without_tokens(idle_seconds=120)
    deployment.changes(24)
    deployment.version += 1
    assert (deployment.changes(9), deployment.queries[6:]) == (1, [465, 480])


def test_the_interval_is_a_setting(without_tokens):
    deployment = without_tokens(interval_seconds=60)
    deployment.changes(13)
    assert deployment.queries == [0, 60, 180]


@pytest.fixture
def view_token(workspace):
    """Return a function that gives the token of a view over a pipeline's table, after an update of the pipeline."""
    sources = {"dependencies": [{"table": {"table_full_name": "c.s.stream"}}]}
    workspace.tables = {
        "c.s.view": {"view_definition": "SELECT 1", "view_dependencies": sources},
        "c.s.stream": {"pipeline_id": "p"},
    }

    def after(update_id, state="COMPLETED"):
        workspace.pipelines["p"] = [{"update_id": update_id, "state": state}]
        return Catalog().change_token("c.s.view")

    return after


def test_a_view_follows_the_finished_updates_of_the_pipeline_under_it(view_token):
    assert view_token("1") == view_token("1") != view_token("2") is not None


def test_a_running_pipeline_gives_no_token(view_token):
    assert view_token("2", "RUNNING") is None


def test_a_missing_table_has_a_token(workspace):
    assert Catalog().change_token("c.s.none") == "missing"


def test_a_pattern_follows_its_schemas_list_of_tables(workspace):
    workspace.tables = {"c.s.b": {}, "c.s.a": {}}
    assert Catalog().change_token("c.s.*_bad") == "a b"


def test_a_temporary_credential_is_passed_to_delta_rs():
    credential = Credential.from_dict({"url": "abfss://x", "azure_user_delegation_sas": {"sas_token": "t"}})
    assert storage_options(credential) == {"azure_storage_sas_key": "t"}


def test_no_other_credentials_are_searched_for():
    with pytest.raises(ValueError, match="only credentials"):
        storage_options(Credential(url="gs://x"))
