"""Asks Unity Catalog whether a table has changed, without using any compute."""

import os
from functools import cached_property
from typing import TYPE_CHECKING, Any

from deltalake import DeltaTable
from deltalake.exceptions import DeltaError

from dqx_heal.lakehouse.backend.commits import describe_commit, last_data_version
from dqx_heal.lakehouse.backend.protocol import Commit
from dqx_heal.settings.project import Project

if TYPE_CHECKING:
    from databricks.sdk.service.catalog import GenerateTemporaryTableCredentialResponse, TableInfo

TIMEOUT_SECONDS = 10  # the SDK's own five minutes would outlast a sensor's tick
_FINISHED_STATES = ("COMPLETED", "FAILED", "CANCELED")


def has_workspace(project: Project) -> bool:
    """Return whether a workspace is configured. Without one, the SDK would go searching for credentials."""
    return project.spark.remote == "databricks" or bool(project.databricks) or "DATABRICKS_HOST" in os.environ


class Catalog:
    """Reads a table's change token: a text that changes whenever its rows do, or None if the catalog cannot tell."""

    @cached_property
    def client(self) -> Any:
        from databricks.sdk import WorkspaceClient  # takes a second to import
        from databricks.sdk.core import Config

        config = Config(retry_timeout_seconds=TIMEOUT_SECONDS, http_timeout_seconds=TIMEOUT_SECONDS)
        return WorkspaceClient(config=config)

    def change_token(self, name: str) -> str | None:
        """Return the token of a table. For a pattern, return one that changes with its schema's list of tables."""
        from databricks.sdk.errors import NotFound

        parts = name.replace("`", "").split(".")
        if len(parts) != 3:
            return None
        try:
            if "*" in name:
                tables = self.client.tables.list(*parts[:2], omit_columns=True)
                return " ".join(sorted(table.name for table in tables))
            try:
                table = self.client.tables.get(".".join(parts))
            except NotFound as error:
                return "missing" if str(error.error_code).endswith("_DOES_NOT_EXIST") else None
            content = self._content_token(table)
        except (OSError, ValueError, DeltaError):  # the SDK's errors are OSErrors
            return None
        return content and f"{table.table_id} {table.updated_at} {content}"  # `updated_at` follows metadata only

    def _content_token(self, table: "TableInfo") -> str | None:
        if table.pipeline_id:  # a streaming table or materialised view changes only when its pipeline runs
            return self._last_finished_update(table.pipeline_id)
        if table.view_definition:  # a view changes with the tables that it reads, so it needs a token from each
            sources = table.view_dependencies.dependencies if table.view_dependencies else None
            names = [source.table.table_full_name if source.table else None for source in sources or ()]
            tokens = [self.change_token(name) if name else None for name in names]
            return " ".join(map(str, tokens)) if tokens and None not in tokens else None
        return self._data_version(table)

    def _last_finished_update(self, pipeline_id: str) -> str | None:
        """Return the id of a pipeline's latest update, or None while it runs and may be writing."""
        latest = (self.client.pipelines.get(pipeline_id).latest_updates or [None])[0]
        return str(latest.update_id) if latest and latest.state and latest.state.value in _FINISHED_STATES else None

    def _data_version(self, table: "TableInfo") -> str | None:
        """Return the last commit that changed data, read from the Delta log with a temporary credential."""
        from databricks.sdk.service.catalog import TableOperation

        if any(feature.endswith(("catalogManaged", "catalogOwned-preview")) for feature in table.properties or ()):
            return None  # the catalog holds the latest commits, so the log lags
        credential = self.client.temporary_table_credentials.generate_temporary_table_credentials(
            operation=TableOperation.READ, table_id=table.table_id
        )
        log = DeltaTable(credential.url, storage_options=storage_options(credential))

        def latest_commits(limit: int) -> list[Commit]:
            return [describe_commit(info["version"], info, only_moves_rows=False) for info in log.history(limit)]

        return str(last_data_version(latest_commits))


def storage_options(credential: "GenerateTemporaryTableCredentialResponse") -> dict[str, str]:
    """Convert a credential from Unity Catalog to the options that delta-rs takes."""
    if aws := credential.aws_temp_credentials:
        return {
            "aws_access_key_id": str(aws.access_key_id),
            "aws_secret_access_key": str(aws.secret_access_key),
            "aws_session_token": str(aws.session_token),
        }
    if azure := credential.azure_user_delegation_sas:
        return {"azure_storage_sas_key": str(azure.sas_token)}
    if ":/" in str(credential.url) and not str(credential.url).startswith("file:"):
        raise ValueError("only credentials for AWS and Azure can be used")
    return {}
