"""Commands for setting a project up and trying it out."""

from pathlib import Path
from typing import Annotated

import typer

from dqx_heal.cli.common import HERE, AsJson, Datasets, ProjectDir, err, out, print_json, print_table, views
from dqx_heal.cli.progress_line import showing_progress
from dqx_heal.cli.running import print_outcomes, run_and_print
from dqx_heal.errors import HealError, SettingsError

app = typer.Typer()


@app.command()
def demo(
    folder: Annotated[Path, typer.Argument()] = Path("dqx-heal-demo"),
    model: Annotated[str | None, typer.Option(help="The name of a language model to ask.")] = None,
    model_url: Annotated[
        str | None, typer.Option(help="Its OpenAI-compatible address; by default OpenAI's. The key is OPENAI_API_KEY.")
    ] = None,
) -> None:
    """Write an example project and run it."""
    from dqx_heal import api
    from dqx_heal.demo import before_and_after, describe_model_use, set_model, write_demo, write_second_delivery

    if model_url and not model:
        raise SettingsError("Give the model's name too, with --model.")
    write_demo(folder)
    if model:
        set_model(folder, model, model_url)
    out.print(f"Wrote a shop's customers and orders to {folder}.", soft_wrap=True)
    run_and_print(api.run, folder, ["customers"])
    run_and_print(api.ingest, folder, ["orders"])
    write_second_delivery(folder)
    out.print("A second file of orders arrives. Only it is ingested.")
    results = run_and_print(api.run, folder, ["orders"])
    print_table("\nSome healed rows", [sample for view in views(folder, None) for sample in before_and_after(view)])
    print_outcomes(folder, None, results)
    out.print(describe_model_use(views(folder, ["orders"])[0]), soft_wrap=True)
    out.print(f"Run these in {folder}, where `dqx-heal report` and `dqx-heal ui` show more.", soft_wrap=True)


@app.command()
def init(
    file: Annotated[str, typer.Argument(help="A data file or folder, a quarantine table, or a layered JSON.")],
    project: ProjectDir = HERE,
    key: Annotated[list[str] | None, typer.Option(help="A key column. Repeatable; guessed if left out.")] = None,
    encoding: str = "utf-8",
    name: Annotated[str | None, typer.Option(help="The dataset's name; by default the file's.")] = None,
    sheet: Annotated[
        str | None, typer.Option(help="The sheet of a workbook; by default the one with the table.")
    ] = None,
    target: Annotated[str | None, typer.Option(help="For a quarantine: the table that healed rows go to.")] = None,
    checks: Annotated[str | None, typer.Option(help="A file or table with your checks, in place of drafts.")] = None,
) -> None:
    """Add a dataset, with draft checks, to a new or existing project."""
    from dqx_heal.authoring.drafting import InitOptions, init_project

    written, notices = init_project(file, project, InitOptions(key or [], name, encoding, sheet, target, checks))
    for notice in notices:
        out.print(notice, style="yellow", soft_wrap=True)
    next_command = "dqx-heal heal, which only estimates until you remove `mode`" if target else "dqx-heal run"
    out.print(
        f"Wrote {' and '.join(map(str, written))}. Look them over, then: dqx-heal validate, {next_command}",
        soft_wrap=True,
    )


@app.command()
def validate(
    datasets: Datasets = None,
    project: ProjectDir = HERE,
    sample: Annotated[
        Path | None, typer.Option(help="Also run one dataset's rules on this file, in scratch tables.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Check the project file, rules and playbooks against each other."""
    from dqx_heal.authoring.playbook_validation import find_stray_playbooks
    from dqx_heal.authoring.validation import problems_in

    selected = []
    try:
        selected = views(project, datasets)
        problems = problems_in(selected)
        if selected and not datasets:
            problems += find_stray_playbooks(selected[0].project)
    except HealError as error:
        problems = str(error).splitlines()
    sample_results = _try_sample(project, datasets, sample) if sample and not problems else []
    problems += [result["error"] for result in sample_results if result["error"]]
    if as_json:
        print_json({"problems": problems, "sample": sample_results})
    else:
        print_table("On the sample", [{"job": result["job"], "result": result["summary"]} for result in sample_results])
        if problems:
            err.print("\n".join(problems), style="red")
        else:
            out.print(f"No problems in {len(selected)} datasets.")
    raise typer.Exit(1 if problems else 0)


def _try_sample(project: Path, datasets: list[str] | None, sample: Path) -> list[dict[str, str]]:
    """Ingest and heal a file in scratch tables, with one dataset's settings. Return each job's result."""
    from dqx_heal import api
    from dqx_heal.authoring.scratch import FILE_SETTINGS, scratch_folder, write_scratch_project

    view, *others = views(project, datasets)
    if others:
        raise SettingsError("Name the one dataset that the sample belongs to.")
    settings = view.dataset.model_dump(mode="json", include=FILE_SETTINGS) | {"source": str(sample.resolve())}
    if view.dataset.gold:
        settings["gold"] = view.dataset.gold.model_dump(exclude={"table"})
    with scratch_folder(view) as scratch, showing_progress():
        write_scratch_project(view, Path(scratch), settings, with_model=False)
        results = api.run(scratch)
    return [{"job": result.job, "summary": result.summary, "error": result.error or ""} for result in results]


@app.command()
def schemas(to: Annotated[Path, typer.Option(help="The folder to write to.")] = HERE) -> None:
    """Write JSON Schemas of the project file and of playbooks, for editors."""
    from dqx_heal.settings.schemas import json_schemas

    to.mkdir(parents=True, exist_ok=True)
    for name, text in json_schemas().items():
        (to / name).write_text(text, encoding="utf-8")
        out.print(f"Wrote {to / name}", soft_wrap=True)


@app.command()
def bundle(to: Annotated[Path, typer.Option(help="The folder to write to.")], project: ProjectDir = HERE) -> None:
    """Write a Databricks bundle with a job, the review app and a dashboard. Needs no workspace."""
    from dqx_heal.authoring.bundle.bundle_writer import write_bundle
    from dqx_heal.settings.project import load_project

    for note in write_bundle(load_project(project), to):
        out.print(note, style="yellow", soft_wrap=True)
    out.print(f"Wrote the bundle to {to}. The grants that it needs on your tables are in grants.sql.", soft_wrap=True)
    out.print("In that folder, run `databricks bundle deploy` and `databricks bundle run heal`.", soft_wrap=True)


@app.command()
def wheel(to: Annotated[Path, typer.Option(help="The folder to write to.")] = HERE) -> None:
    """Build the wheel for Databricks jobs, which leaves the runtime's PySpark and Delta alone."""
    from dqx_heal.authoring.bundle.job_wheel import build_job_wheel

    out.print(f"Wrote {build_job_wheel(to)}", soft_wrap=True)
