"""The installed package as a wheel for Databricks jobs, built by hatchling as `job_wheel.toml` describes."""

import shutil
import tempfile
import tomllib
from importlib.metadata import distribution
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement


def build_job_wheel(folder: Path) -> Path:
    installed, here = distribution("dqx-heal"), Path(__file__)
    config = tomllib.loads(here.with_suffix(".toml").read_text(encoding="utf-8"))
    left_out = {name for names in config["tool"]["dqx_heal"].values() for name in names}
    needed = [line for line in installed.requires or () if Requirement(line).name not in left_out]
    config["project"] |= {"version": installed.version, "dependencies": needed}
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as root:
        shutil.copytree(here.parents[1], Path(root, "dqx_heal"), ignore=shutil.ignore_patterns("__pycache__"))
        [wheel] = WheelBuilder(root, config=config).build(directory=str(folder), versions=["standard"])
    return Path(wheel)
