import json
import os
import signal
import socket
import subprocess
import sys
import threading
import zipfile
from pathlib import Path

import pytest

from dqx_heal import api
from dqx_heal.agent.client import Endpoint
from dqx_heal.errors import BusyError
from dqx_heal.lakehouse import locks
from dqx_heal.lakehouse.discovery import discover
from dqx_heal.lakehouse.session import embedded_config
from dqx_heal.lakehouse.tables import Table
from dqx_heal.orchestration.job_wheel import build_job_wheel
from dqx_heal.settings.playbook import Playbook
from dqx_heal.settings.project import Agent, Project
from dqx_heal_tests.lake import COUNTRY, UK
from dqx_heal_tests.loopback import free_port, wait_for
from dqx_heal_tests.workspace import Workspace

ROWS, SCHEMA = [(1, "FR"), (2, "U.K."), (3, "de")], "id int, country string"
HEALED = [(1, "FR"), (2, "GB"), (3, "DE")]


@pytest.fixture(scope="module")
def connect_url(tmp_path_factory):
    port, home = free_port(), tmp_path_factory.mktemp("connect")
    config = embedded_config(
        {
            "spark.connect.grpc.binding.port": str(port),
            "spark.connect.grpc.binding.address": "127.0.0.1",
            "spark.sql.codegen.wholeStage": "false",
            "spark.sql.codegen.factoryMode": "NO_CODEGEN",
        }
    )
    options = [part for name, value in config.items() for part in ("--conf", f"{name}={value}")]
    command = [Path(sys.executable).with_name("spark-submit"), *options, "--class"]
    with (home / "server.log").open("w") as log:
        server = subprocess.Popen(
            [*command, "org.apache.spark.sql.connect.service.SparkConnectServer", "spark-internal"],
            cwd=home,
            stdout=log,
            stderr=log,
            env=os.environ | {"PYSPARK_DRIVER_PYTHON": sys.executable, "PYSPARK_PYTHON": sys.executable},
        )

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        wait_for(listening, 120)
        yield f"sc://127.0.0.1:{port}"
    finally:
        server.terminate()


@pytest.fixture
def workspace(monkeypatch):
    with Workspace() as server:
        for name, value in server.environment().items():
            monkeypatch.setenv(name, value)
        yield server


def as_jobs(lake, **more):
    settings = {"project": str(lake.root), "wheel": "/Volumes/c/s/v/dqx_heal.whl", "volume": str(lake.root / "volume")}
    return lake.configure([COUNTRY], [UK], {"databricks": settings | {"poll_seconds": 0.2} | more}).deliver(
        ROWS, SCHEMA
    )


def test_stages_run_as_serverless_jobs_over_spark_connect_and_idle_ones_start_none(lake, workspace, connect_url):
    workspace.remote = connect_url
    [result] = as_jobs(lake).heal()
    assert (lake.target("id", "country"), result.counts["merged"]) == (HEALED, 2)
    lake.heal()
    stages = [request["tasks"][0]["task_key"] for request in workspace.submitted]
    assert stages == ["triaged_queue", "playbook_results", "probe_results", "revalidated_staging", "silver_merge"]
    [environment] = workspace.submitted[0]["environments"]
    assert environment["environment_key"] == workspace.submitted[0]["tasks"][0]["environment_key"]


def test_a_failed_job_on_a_cluster_fails_the_run(lake, workspace):
    workspace.ending = "FAILED"
    assert "the job FAILED" in api.heal(as_jobs(lake, cluster_id="c-1").root)[0].error
    task = workspace.submitted[0]["tasks"][0]
    assert (task["existing_cluster_id"], task["libraries"]) == ("c-1", [{"whl": "/Volumes/c/s/v/dqx_heal.whl"}])


def test_an_interrupted_run_cancels_its_job_and_fails(lake, workspace):
    workspace.ending = "RUNNING"
    workspace.on_submit = threading.Timer(1, os.kill, [os.getpid(), signal.SIGINT]).start
    assert "ended without a report" in api.heal(as_jobs(lake).root)[0].error
    assert workspace.cancelled == [1]


@pytest.mark.slow
def test_catalog_tables_are_ingested_and_healed_over_spark_connect(lake, connect_url):
    project = {"spark": {"remote": connect_url}, "storage": "spark_catalog.heal"}
    lake.configure([COUNTRY], [UK], project, source="in.csv", target="spark_catalog.shop.t")
    lake.write("in.csv", "id,country\n" + "\n".join(f"{key},{value}" for key, value in ROWS))
    for verb in (["run"], ["export", "--to", lake.root]):
        subprocess.run([Path(sys.executable).with_name("dqx-heal"), *verb, "--project", lake.root], check=True)
    rows = map(json.loads, (lake.root / "t/target.jsonl").read_text().splitlines())
    assert sorted((int(row["id"]), row["country"]) for row in rows) == HEALED
    assert not (lake.root / "lakehouse").exists()


def test_a_pattern_finds_catalog_tables_and_a_lease_fences_a_stalled_run(spark, monkeypatch):
    for name in ("a", "a_bad"):
        Table(f"spark_catalog.found.{name}", lambda: spark).write(spark.range(1))
    pattern = {
        "pattern": "spark_catalog.found.*_bad",
        "target": "spark_catalog.found.{name}",
        "checks": {"table": "c.s.t"},
    }
    assert "no key" in discover(Project(discover=[pattern]), lambda: spark)[1][0]
    assert list(discover(Project(discover=[pattern | {"key": "id"}]), lambda: spark)[0].datasets) == ["a"]

    stalled, second, third = (locks.Lease(Table("spark_catalog.found.lease", lambda: spark), 0, name) for name in "abc")
    with monkeypatch.context() as patch:
        patch.setattr(locks, "LEASE_SECONDS", -5)
        stalled.acquire()
    second.acquire()
    stalled.renewed = 0
    for late in (stalled, third):
        with pytest.raises(BusyError):
            late.acquire()


def test_volumes_and_model_serving_use_the_workspaces_credentials(workspace):
    workspace.volume_files["/Volumes/c/s/v/t.yaml"] = json.dumps({"playbooks": [UK]}).encode()
    assert len(Playbook.load("/Volumes/c/s/v", "t").entries) == 1
    assert Endpoint(Agent(model="endpoint", databricks=True)).ask("{}").text == "served"
    assert workspace.requests[-1][3]["Authorization"] == "Bearer loopback-token"


def test_the_job_wheel_leaves_the_runtimes_spark_alone(tmp_path):
    with zipfile.ZipFile(build_job_wheel(tmp_path)) as wheel:
        [metadata] = [wheel.read(name).decode() for name in wheel.namelist() if name.endswith("METADATA")]
        assert "dqx_heal/orchestration/remote.py" in wheel.namelist()
    assert "databricks-labs-dqx" in metadata and "pyspark" not in metadata and "delta-spark" not in metadata
