"""Prepares the workspace at each deployment. It only adds: it revokes no grant, and replaces no playbook."""

from collections.abc import Iterable
from pathlib import Path

from databricks.sdk import WorkspaceClient
from databricks.sdk.errors import BadRequest, NotFound, PermissionDenied
from databricks.sdk.service.catalog import PermissionsChange, Privilege, VolumeType

from dqx_heal.authoring.bundle.bundle_grants import app_grants, healer_grants
from dqx_heal.authoring.grants import Grant
from dqx_heal.lakehouse.control.dataset_tables import SHARED, shared_records
from dqx_heal.lakehouse.session import start_spark
from dqx_heal.settings.documents import read_bytes
from dqx_heal.settings.playbook import playbook_paths
from dqx_heal.settings.project import PROJECT_FILE, Project, load_project
from dqx_heal.settings.volumes import write_file


def set_up(uploaded: Path, folder: str, deployer: str, app_principal: str) -> None:
    """Create the Volumes and audit tables, grant access, and copy the project to `folder`, on a Volume.

    `uploaded` is where the Databricks CLI put the bundle in the workspace.
    """
    project = load_project(uploaded / "project")
    workspace = WorkspaceClient()
    create_missing_volumes(workspace, project, folder)
    grant_access(workspace, project, folder, deployer, app_principal)
    copy_project(uploaded / "project", folder)
    add_missing_playbooks(uploaded / "playbooks", project.playbooks)
    for name in SHARED:
        shared_records(project, lambda: start_spark(project), name).create()


def create_missing_volumes(workspace: WorkspaceClient, project: Project, folder: str) -> None:
    """Create the storage schema and the Volumes, each only if it is missing: creating takes more rights than using."""
    storage = project.storage.replace("`", "")
    try:
        workspace.schemas.get(storage)
    except NotFound:
        catalog, schema = storage.split(".")
        workspace.schemas.create(schema, catalog)
    for path in (folder, project.playbooks):
        catalog, schema, volume = path.split("/")[2:5]  # /Volumes/CATALOG/SCHEMA/VOLUME/...
        try:
            workspace.volumes.read(f"{catalog}.{schema}.{volume}")
        except NotFound:
            workspace.volumes.create(catalog, schema, volume, VolumeType.MANAGED)


def grant_access(workspace: WorkspaceClient, project: Project, folder: str, deployer: str, app_principal: str) -> None:
    """Let the deployer, the operators, the job and the app share the control tables."""
    for principal in dict.fromkeys([deployer, project.bundle.run_as or deployer, *project.bundle.operators]):
        _grant(workspace, principal, healer_grants(project, folder))
    _grant(workspace, app_principal, app_grants(project, folder))


def _grant(workspace: WorkspaceClient, principal: str, grants: Iterable[Grant]) -> None:
    """Add the grants. Most teams may not grant on their catalog, so a refusal is printed and is no failure."""
    for grant in grants:
        privileges = [Privilege[name.replace(" ", "_")] for name in grant.privileges]
        change = PermissionsChange(principal=principal, add=privileges)
        try:
            workspace.grants.update(grant.kind, grant.name.replace("`", ""), changes=[change])
        except PermissionDenied:
            print(f"You may not grant this. Unless it is held already, ask the owner: {grant.statement(principal)}")
        except (NotFound, BadRequest) as error:  # as for a group of the workspace, which Unity Catalog does not know
            print(f"Not granted: {grant.statement(principal)} A group must be one of the account's. {error}")


def copy_project(uploaded: Path, folder: str) -> None:
    """Copy the project file last, so that a job which starts meanwhile finds every file that it names."""
    files = [file for file in sorted(uploaded.rglob("*")) if file.is_file()]
    for file in sorted(files, key=lambda file: file == uploaded / PROJECT_FILE):
        write_file(f"{folder}/{file.relative_to(uploaded).as_posix()}", file.read_bytes())


def add_missing_playbooks(uploaded: Path, folder: str) -> None:
    """Copy the playbooks of datasets that have none on the Volume yet. People edit the ones that are there."""
    for file in sorted(uploaded.glob("*.y*ml")):
        contents = [read_bytes(path) for path in playbook_paths(folder, file.stem)]
        existing = [content for content in contents if content is not None]
        if not existing:
            write_file(f"{folder}/{file.name}", file.read_bytes())
        elif file.read_bytes() not in existing:
            print(f"Kept the playbook of {file.stem} in {folder}, which differs from the one in the bundle.")
