"""The installed package as a wheel for Databricks jobs.

It asks for neither PySpark nor Delta, which would replace the runtime's own, nor for Dagster itself.
"""

import re
from importlib.metadata import distribution
from pathlib import Path

from wheel.wheelfile import WheelFile

_NEEDED = {"dagster-pipes", "databricks-labs-dqx", "deltalake", "duckdb", "filelock", "openai"}
_NEEDED |= {"pydantic", "pyspellchecker", "pyyaml", "rapidfuzz", "tenacity"}


def build_job_wheel(folder: Path) -> Path:
    installed, package = distribution("dqx-heal"), Path(__file__).parents[1]
    stem = f"dqx_heal-{installed.version}"
    requirements = [line for line in installed.requires or () if re.split(r"[^\w-]", line)[0] in _NEEDED]
    metadata = ["Metadata-Version: 2.1", "Name: dqx-heal", f"Version: {installed.version}"]
    entry = "dqx-heal-stage = dqx_heal.orchestration.remote:main"
    described = {
        "METADATA": [*metadata, *(f"Requires-Dist: {line}" for line in requirements)],
        "WHEEL": ["Wheel-Version: 1.0", "Generator: dqx-heal", "Root-Is-Purelib: true", "Tag: py3-none-any"],
        "entry_points.txt": ["[console_scripts]", entry],
    }
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{stem}-py3-none-any.whl"
    with WheelFile(path, "w") as wheel:
        for source in sorted(package.rglob("*.py")):
            wheel.write(source, source.relative_to(package.parent).as_posix())
        for name, lines in described.items():
            wheel.writestr(f"{stem}.dist-info/{name}", "\n".join(lines) + "\n")
    return path
