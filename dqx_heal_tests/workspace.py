"""A loopback Databricks workspace: the Files API over a folder, and a Jobs API that runs the real entry point."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlparse

from dqx_heal_tests.loopback import Server, completion


class Workspace(Server):
    """A job's Spark is the Connect server at `remote`, as on serverless. `ending` makes jobs end without running."""

    def __init__(self, remote=None):
        self.remote, self.ending, self.volume_files = remote, None, {}
        self.submitted, self.processes, self.cancelled = [], [], []
        self.on_submit = lambda: None

    def environment(self):
        return {"DATABRICKS_HOST": self.url, "DATABRICKS_TOKEN": "loopback-token", "DATABRICKS_AUTH_TYPE": "pat"}

    def handle(self, method, path, body):
        url = urlparse(path)
        if url.path.startswith("/api/2.0/fs/"):
            kind, _, name = unquote(url.path).removeprefix("/api/2.0/fs/").partition("/")
            return self.files(method, kind, Path("/", name), body)
        if url.path.endswith("/runs/submit"):
            return self.submit(json.loads(body))
        if url.path.endswith("/runs/get"):
            return 200, {"state": self.state(int(parse_qs(url.query)["run_id"][0]))}
        if url.path.endswith("/runs/cancel"):
            self.cancelled.append(json.loads(body)["run_id"])
            return 200, {}
        return completion("served") if url.path == "/serving-endpoints/chat/completions" else (404, {})

    def files(self, method, kind, path, body):
        if method == "PUT":
            path.mkdir(parents=True, exist_ok=True) if kind == "directories" else path.write_bytes(body)
        elif method == "DELETE":
            shutil.rmtree(path) if kind == "directories" else path.unlink()
        elif kind == "directories":
            return 200, {
                "contents": [{"path": str(file), "name": file.name, "is_directory": False} for file in path.iterdir()]
            }
        elif str(path) in self.volume_files:
            return 200, self.volume_files[str(path)]
        else:
            return (200, path.read_bytes()) if path.is_file() else (404, {"error_code": "NOT_FOUND", "message": "no"})
        return 200, {}

    def submit(self, request):
        self.submitted.append(request)
        task = request["tasks"][0]["python_wheel_task"]
        command = [Path(sys.executable).with_name(task["entry_point"]), *task["parameters"]]
        runtime = {"DATABRICKS_RUNTIME_VERSION": "loopback", "SPARK_REMOTE": self.remote or ""}
        self.processes.append(None if self.ending else subprocess.Popen(command, env=os.environ | runtime))
        self.on_submit()
        return 200, {"run_id": len(self.submitted)}

    def state(self, run_id):
        process = self.processes[run_id - 1]
        result = "CANCELED" if run_id in self.cancelled else self.ending
        if process and process.poll() is not None:
            result = "FAILED" if process.returncode else "SUCCESS"
        if result in (None, "RUNNING"):
            return {"life_cycle_state": "RUNNING"}
        return {"life_cycle_state": "TERMINATED", "result_state": result, "state_message": f"the job {result}"}
