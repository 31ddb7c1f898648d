"""`dqx-heal doctor`: tries each thing that a heal needs. It reads no row of a user's table, and writes to none.

Each `_try_...` function returns what worked, in words, or raises. `findings.attempt` turns either into a finding.
"""

import os
import re
from collections.abc import Iterator
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from io import BytesIO
from uuid import uuid4

from dqx_heal.authoring.doctor_datasets import examine_dataset, storage_advice
from dqx_heal.authoring.findings import DoctorFinding, attempt
from dqx_heal.authoring.grants import EDIT_VOLUME, volume_grant
from dqx_heal.errors import PlatformError, first_line
from dqx_heal.healing.propose.model_history import standing_of
from dqx_heal.healing.view import DatasetView
from dqx_heal.lakehouse import merge
from dqx_heal.lakehouse.backend.tables import Table
from dqx_heal.lakehouse.control.dataset_tables import Session
from dqx_heal.lakehouse.discovery import discover
from dqx_heal.lakehouse.session import INSTALL_CONNECT, start_spark
from dqx_heal.settings.databricks_settings import Databricks
from dqx_heal.settings.project import PROJECT_FILE, Project
from dqx_heal.settings.secrets import read_secret
from dqx_heal.settings.volumes import open_file

OLDEST_SPARK = (4, 0)


def examine(declared: Project, names: list[str]) -> Iterator[DoctorFinding]:
    """Yield a finding for each thing tried. Tables are left out if no Spark session can be started."""
    session = partial(start_spark, declared)
    yield attempt("packages", partial(_try_packages, declared))
    session_finding = attempt("session", partial(_try_session, session), "Check `spark.remote` and your credentials.")
    yield session_finding
    if session_finding.state == "ok":
        yield attempt("storage", partial(_try_storage, declared, session), storage_advice(declared))
        yield from _examine_datasets(declared, names, session)
    if declared.databricks:
        yield from _examine_jobs(declared.databricks)
    if declared.agent:
        from dqx_heal.agent.connection import check_connection  # imports the OpenAI client, which takes a second

        yield attempt("model", partial(check_connection, declared.agent))


def _installed_version(package: str) -> str | None:
    try:
        return version(package)
    except PackageNotFoundError:
        return None


def _major_minor(number: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", number)[:2]))


def _try_packages(project: Project) -> str:
    names = ("dqx-heal", "databricks-labs-dqx", "pyspark", "databricks-connect", "dagster-databricks")
    versions = {name: _installed_version(name) for name in names}
    installed = {name: number for name, number in versions.items() if number}
    if "pyspark" in installed and "databricks-connect" in installed:
        raise PlatformError(f"pyspark and databricks-connect overwrite each other. Start afresh. {INSTALL_CONNECT}")
    if project.databricks and "dagster-databricks" not in installed:
        raise PlatformError(f"Jobs need dagster-databricks. {INSTALL_CONNECT}")
    return ", ".join(f"{name} {number}" for name, number in installed.items())


def _try_session(session: Session) -> str:
    spark = session()
    server = spark.version
    client = _installed_version("pyspark")
    if _major_minor(server) < OLDEST_SPARK:
        raise PlatformError(f"Spark {server} is too old. Use Databricks Runtime 17.3 LTS, or Spark 4.0, or later.")
    if client and _major_minor(client) > _major_minor(server):
        raise PlatformError(f"The client, PySpark {client}, is newer than Spark {server}. {INSTALL_CONNECT}")
    [(user,)] = spark.sql("SELECT current_user()").collect()
    return f"Spark {server}, as {user}"


def _try_storage(project: Project, session: Session) -> str:
    """Create a table, merge into it and drop it. One at a remote path cannot be dropped, so its name is reused."""
    table = Table(project.own_table("doctor"), session)
    if not table.is_path:
        table = Table(project.own_table("doctor", uuid4().hex[:12]), session)
    rows = session().range(1)
    table.write(rows, "overwrite")
    try:
        merge.merge(table, rows, merge.join_condition(["id"]), merge.update(["id"]))
    finally:
        table.drop()
    return f"can create tables in {project.locate(project.storage)} and merge into them"


def _examine_datasets(declared: Project, names: list[str], session: Session) -> Iterator[DoctorFinding]:
    try:
        project, problems = discover(declared, session)
    except Exception as error:  # the declared datasets can still be examined
        project = declared
        problems = [first_line(error)]
    yield from (DoctorFinding("discover", "missing", problem) for problem in problems)
    for name in project.select(names):
        view = DatasetView(project, name, session)
        yield from examine_dataset(view)
        if project.agent:
            yield attempt(f"{name}: model's exam", partial(_describe_standing, view))


def _describe_standing(view: DatasetView) -> str:
    """Describe the model's exam results. A failed exam is not a problem here, since the model can still suggest."""
    standing = standing_of(view)
    return standing.describe() if standing else ""


def _examine_jobs(settings: Databricks) -> Iterator[DoctorFinding]:
    """Try what Dagster needs in order to run stages as Databricks jobs."""
    upload = "Upload it to the Volume, and: GRANT READ VOLUME ON VOLUME CATALOG.SCHEMA.VOLUME TO `PRINCIPAL`;"
    yield attempt("jobs: project", partial(_try_reading, f"{settings.project}/{PROJECT_FILE}"), upload)
    yield attempt("jobs: wheel", partial(_try_reading, settings.wheel), f"Build it with `dqx-heal wheel`. {upload}")
    allow_writing = volume_grant(settings.volume, EDIT_VOLUME).statement()
    yield attempt("jobs: messages", partial(_try_writing, settings.volume), allow_writing)
    for variable, reference in settings.secrets.items():
        yield attempt(f"jobs: {variable}", partial(try_secret, variable, reference))


def _try_reading(path: str) -> str:
    with open_file(path) as file:
        file.read(1)
    return f"can read {path}"


def _try_writing(folder: str) -> str:
    from databricks.sdk import WorkspaceClient  # takes a second to import

    files = WorkspaceClient().files
    path = f"{folder}/doctor_{uuid4().hex}"
    files.upload(path, BytesIO(b"dqx_heal"), overwrite=True)
    files.delete(path)
    return f"can write to {folder}"


def try_secret(variable: str, reference: str) -> str:
    """Export the secret as a job would, so that the model is then tried with the job's key."""
    os.environ[variable] = read_secret(reference)
    return f"can read the secret {reference}"
