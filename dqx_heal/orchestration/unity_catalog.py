"""What Unity Catalog can tell about a table without any compute. None means that it cannot tell."""

import os
from typing import TYPE_CHECKING, Any

from deltalake import DeltaTable
from deltalake.exceptions import DeltaError

from dqx_heal.settings.project import Project

if TYPE_CHECKING:
    from databricks.sdk.service.catalog import GenerateTemporaryTableCredentialResponse, TableInfo

PATIENCE_SECONDS = 10  # the SDK's own five minutes would outlast a sensor's tick
_ENDED = ("COMPLETED", "FAILED", "CANCELED")


def has_workspace(project: Project) -> bool:
    """Otherwise the SDK would go looking for credentials."""
    return project.spark.remote == "databricks" or bool(project.databricks) or "DATABRICKS_HOST" in os.environ


class Catalog:
    def __init__(self) -> None:
        self._client: Any = None

    @property
    def client(self) -> Any:
        from databricks.sdk import WorkspaceClient  # takes a second to import
        from databricks.sdk.core import Config

        patience = {"retry_timeout_seconds": PATIENCE_SECONDS, "http_timeout_seconds": PATIENCE_SECONDS}
        self._client = self._client or WorkspaceClient(config=Config(**patience))  # type: ignore[arg-type]
        return self._client

    def mark(self, name: str) -> str | None:
        """Changes whenever the table's rows do, or for a pattern, whenever its schema's tables do."""
        from databricks.sdk.errors import NotFound

        parts = name.replace("`", "").split(".")
        if len(parts) != 3:
            return None
        try:
            if "*" in name:
                return " ".join(sorted(t.name for t in self.client.tables.list(*parts[:2], omit_columns=True)))
            try:
                table = self.client.tables.get(".".join(parts))
            except NotFound as error:
                return "missing" if str(error.error_code).endswith("_DOES_NOT_EXIST") else None
            content = self._content(table)
        except (OSError, ValueError, DeltaError):  # the SDK's errors are OSErrors
            return None
        return content and f"{table.table_id} {table.updated_at} {content}"  # `updated_at` follows metadata only

    def _content(self, table: "TableInfo") -> str | None:
        if table.pipeline_id:
            return self._last_update(table.pipeline_id)
        if table.view_definition:
            sources = table.view_dependencies.dependencies if table.view_dependencies else None
            marks = [self.mark(source.table.table_full_name) if source.table else None for source in sources or ()]
            return None if None in marks or not marks else " ".join(map(str, marks))
        return self._version(table)

    def _last_update(self, pipeline_id: str) -> str | None:
        """A pipeline that is running may be writing."""
        latest = (self.client.pipelines.get(pipeline_id).latest_updates or [None])[0]
        return str(latest.update_id) if latest and latest.state and latest.state.value in _ENDED else None

    def _version(self, table: "TableInfo") -> str | None:
        """From the Delta log, with a short-lived credential. The log lags if the catalog owns the commits."""
        from databricks.sdk.service.catalog import TableOperation

        if any(feature.endswith(("catalogManaged", "catalogOwned-preview")) for feature in table.properties or ()):
            return None
        lent = self.client.temporary_table_credentials.generate_temporary_table_credentials(
            operation=TableOperation.READ, table_id=table.table_id
        )
        return str(DeltaTable(lent.url, storage_options=storage_options(lent)).version())


def storage_options(lent: "GenerateTemporaryTableCredentialResponse") -> dict[str, str]:
    """A credential of Unity Catalog as delta-rs takes it."""
    if aws := lent.aws_temp_credentials:
        keys = {"access_key_id": aws.access_key_id, "secret_access_key": aws.secret_access_key}
        return {f"aws_{name}": str(value) for name, value in (keys | {"session_token": aws.session_token}).items()}
    if azure := lent.azure_user_delegation_sas:
        return {"azure_storage_sas_key": str(azure.sas_token)}
    if ":/" in str(lent.url) and not str(lent.url).startswith("file:"):
        raise ValueError("only credentials for AWS and Azure can be used")
    return {}
