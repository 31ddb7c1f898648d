"""Commands that run the Dagster jobs, undo a run, withdraw a delivery, or start Dagster's UI."""

import os
import shutil
import sys
from collections.abc import Callable
from datetime import UTC
from enum import StrEnum
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dqx_heal.cli.common import HERE, Datasets, ProjectDir, current_user, err, out, print_table, views
from dqx_heal.cli.progress_line import showing_progress
from dqx_heal.cli.serving import address, start_beside_dagster
from dqx_heal.review import APP_URL_VARIABLE

if TYPE_CHECKING:
    from dqx_heal.orchestration.execution import JobResult

app = typer.Typer()


class HealMode(StrEnum):
    APPLY = "apply"
    DRY_RUN = "dry-run"
    ESTIMATE = "estimate"


def _print_result(result: "JobResult") -> None:
    label = f"{result.job:<8} {result.dataset}:" if result.dataset else result.job
    if result.error:
        err.print(f"{label} {result.error}", style="red")
    else:
        out.print(f"{label} {result.summary}", soft_wrap=True)
    for warning in result.warnings:
        cause = warning.partition(": ")[2]  # without the check's name, which says what should hold and would mislead
        out.print(f"{'':<8} {cause}", style="yellow", soft_wrap=True)


def run_and_print(api_function: "Callable[..., list[JobResult]]", *arguments: Any) -> "list[JobResult]":
    """Call `api.ingest`, `api.heal` or `api.run`, printing each result. If any dataset failed, exit with 1."""
    with showing_progress():
        results = api_function(*arguments, listener=_print_result)
    if any(result.error for result in results):
        raise typer.Exit(1)
    return results


def print_outcomes(project: Path, datasets: list[str] | None, results: "list[JobResult]") -> None:
    """Print each dataset's rows by status, and what to do next."""
    from dqx_heal.model.status import STATUSES

    rows = []
    for view in views(project, datasets):
        counts = view.tables.queue.counts()
        rows.append({"dataset": view.name, **{status: counts.get(status, 0) for status in STATUSES}})
    print_table("\nQuarantined rows so far", rows)
    if any(result.counts.get("merged") for result in results):
        out.print(f"To take this run's merges back: dqx-heal undo {results[-1].run_id}", soft_wrap=True)
    if any(result.counts.get("waiting for a person") for result in results):
        out.print("To see what waits for a person: dqx-heal review serve, or review list")


@app.command()
def ingest(datasets: Datasets = None, project: ProjectDir = HERE) -> None:
    """Take new source files through Bronze and the quality gate."""
    from dqx_heal import api

    run_and_print(api.ingest, project, datasets or ())


@app.command()
def heal(datasets: Datasets = None, project: ProjectDir = HERE, mode: HealMode = HealMode.APPLY) -> None:
    """Heal the quarantines, pass after pass."""
    from dqx_heal import api

    results = run_and_print(api.heal, project, datasets or (), mode.value)
    if mode is HealMode.APPLY:
        print_outcomes(project, datasets, results)
    elif mode is HealMode.ESTIMATE and results:
        rows = [
            {"rows": outcome, **{result.dataset: result.counts[outcome] for result in results}}
            for outcome in results[0].counts
        ]
        print_table("\nEstimate of one pass", rows)


@app.command()
def run(datasets: Datasets = None, project: ProjectDir = HERE) -> None:
    """Ingest, then heal."""
    from dqx_heal import api

    print_outcomes(project, datasets, run_and_print(api.run, project, datasets or ()))


@app.command()
def undo(run_id: str, datasets: Datasets = None, project: ProjectDir = HERE) -> None:
    """Take a run's merges back out of the target, and hand those rows to a person."""
    from dqx_heal.orchestration.undoing import undo_run_in_datasets

    for line in undo_run_in_datasets(views(project, datasets), run_id):
        out.print(line, soft_wrap=True)


@app.command()
def withdraw(
    dataset: str,
    file: Annotated[str, typer.Argument(help="The file's path in the project, or its name.")],
    project: ProjectDir = HERE,
    at: Annotated[str, typer.Option(help="When it was ingested, in UTC, if not its latest delivery is meant.")] = "",
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    who: Annotated[str, typer.Option(help="Your name, for the record.", show_default="your login")] = "",
    why: str = "",
) -> None:
    """Take a delivered file back out of the target and the queue. It first shows what that will do, and asks."""
    from dqx_heal.medallion.withdrawal.choosing import find_delivery
    from dqx_heal.orchestration.withdrawing_deliveries import describe_withdrawal, withdraw_file

    [view] = views(project, [dataset])
    delivery = find_delivery(view, file, at)
    for line in describe_withdrawal(view, delivery):
        out.print(line, soft_wrap=True)
    if not yes:
        typer.confirm("Withdraw it?", abort=True)
    [view] = views(project, [dataset])  # a run may have changed the tables while we waited for the answer
    shown_time = delivery.ingested_at.astimezone(UTC).isoformat(" ")
    out.print(withdraw_file(view, delivery.source, shown_time, who or current_user(), why), soft_wrap=True)


@app.command()
def ui(
    project: ProjectDir = HERE,
    port: int = 3000,
    host: Annotated[str, typer.Option(help="Dagster's UI has no login; keep it on loopback.")] = "127.0.0.1",
    review_port: Annotated[
        int | None, typer.Option(help="The review app's port.", show_default="the next port")
    ] = None,
) -> None:
    """Start Dagster's UI and daemon, and the review app. Sensors heal each table as it changes."""
    views(project, None)  # a mistake in the project file is reported here, and not by Dagster
    home = Path(os.environ.get("DAGSTER_HOME") or project / ".dagster").resolve()
    home.mkdir(parents=True, exist_ok=True)
    if not (home / "dagster.yaml").exists():
        shutil.copyfile(str(files("dqx_heal.orchestration") / "dagster.yaml"), home / "dagster.yaml")
    arguments = ["dev", "-m", "dqx_heal.definitions", "--host", host, "--port", str(port)]
    environment = os.environ | {"DAGSTER_HOME": str(home), "DQX_HEAL_PROJECT": str(project.resolve())}
    review_url = start_beside_dagster(project, port + 1 if review_port is None else review_port, address(host, port))
    environment.setdefault(APP_URL_VARIABLE, review_url)
    os.execve(sys.executable, [sys.executable, "-m", "dagster", *arguments], environment)
