"""Starts the heals and undos that a person asks for. Each runs outside the app, so the app needs no JVM."""

import os
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import takewhile
from pathlib import Path
from typing import IO, Protocol

from dqx_heal.errors import BusyError

ERROR_LINES = 8
PROGRAM = (sys.executable, "-u", "-m", "dqx_heal")


class Command(Protocol):
    """A heal or undo that was started, as the activity page shows it."""

    title: str
    who: str
    started: datetime

    @property
    def running(self) -> bool: ...

    @property
    def failed(self) -> bool: ...

    @property
    def lines(self) -> list[str]: ...


class Commands:
    """Runs one command at a time, as a `dqx-heal` process on this machine."""

    def __init__(self, project: Path) -> None:
        self.project = project
        self.latest: Command | None = None
        self.latest_arguments: Sequence[str] = ()
        self._starting = threading.Lock()

    def start(self, title: str, who: str, arguments: Sequence[str]) -> None:
        """Start `dqx-heal ARGUMENTS`. Asking again for the command that is running changes nothing."""
        with self._starting:
            if not (self.latest and self.latest.running):
                self.latest = self.launch(title, who, arguments)
                self.latest_arguments = arguments
            elif self.latest_arguments != arguments:
                raise BusyError(f"{self.latest.title} is not finished yet. Try again when it has ended.")

    def launch(self, title: str, who: str, arguments: Sequence[str]) -> Command:
        return LocalCommand(title, who, [*PROGRAM, *arguments, "--project", str(self.project)])


class LocalCommand:
    """A child process, whose output is collected while it runs."""

    def __init__(self, title: str, who: str, command_line: list[str]) -> None:
        self.title = title
        self.who = who
        self.started = datetime.now(UTC)
        self.process = subprocess.Popen(
            command_line,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=os.environ | {"NO_COLOR": "1", "PYTHONIOENCODING": "utf-8"},
            encoding="utf-8",
            errors="replace",
        )
        self._output: deque[str] = deque()
        self._errors: deque[str] = deque(maxlen=ERROR_LINES)
        self._output_reader = _collect_lines(self.process.stdout, self._output)
        _collect_lines(self.process.stderr, self._errors)

    @property
    def running(self) -> bool:
        return self.process.poll() is None or self._output_reader.is_alive()

    @property
    def failed(self) -> bool:
        return not self.running and self.process.returncode != 0

    @property
    def lines(self) -> list[str]:
        """The output up to its first empty line. What follows is laid out for a terminal."""
        summary = list(takewhile(bool, tuple(self._output)))
        return [*summary, *tuple(self._errors)] if self.failed else summary


def _collect_lines(stream: IO[str] | None, lines: deque[str]) -> threading.Thread:
    """Start a thread that appends each line of the stream to `lines`."""

    def read() -> None:
        assert stream
        with stream:
            for line in stream:
                lines.append(line.strip())

    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    return reader
