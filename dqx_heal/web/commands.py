"""Heals and undos that a person starts. Each is a `dqx-heal` process of its own, so the app needs no JVM."""

import os
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import takewhile
from pathlib import Path
from typing import IO

from dqx_heal.errors import BusyError

ERROR_LINES = 8
PROGRAM = (sys.executable, "-u", "-m", "dqx_heal")


@dataclass
class Command:
    title: str
    who: str
    process: "subprocess.Popen[str]"
    started: datetime = field(default_factory=lambda: datetime.now(UTC))
    output: deque[str] = field(default_factory=deque)
    errors: deque[str] = field(default_factory=lambda: deque(maxlen=ERROR_LINES))
    readers: list[threading.Thread] = field(default_factory=list)

    @property
    def running(self) -> bool:
        return self.process.poll() is None or self.readers[0].is_alive()

    @property
    def failed(self) -> bool:
        return not self.running and self.process.returncode != 0

    @property
    def lines(self) -> list[str]:
        """Up to the tables that the command ends with, which are laid out for a terminal and may hold keys."""
        said = list(takewhile(lambda line: line not in ("", "Left alone"), tuple(self.output)))
        return [*said, *tuple(self.errors)] if self.failed else said


class Commands:
    """One at a time."""

    def __init__(self, project: Path) -> None:
        self.project, self._starting = project, threading.Lock()
        self.latest: Command | None = None

    def start(self, title: str, who: str, arguments: Sequence[str]) -> None:
        """Asking again for the one that runs changes nothing."""
        with self._starting:
            if self.latest and self.latest.running:
                if self.latest.title == title:
                    return
                raise BusyError(f"“{self.latest.title}” is still running. Try again when it has ended.")
            process = subprocess.Popen(
                [*PROGRAM, *arguments, "--project", str(self.project)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=os.environ | {"NO_COLOR": "1", "PYTHONIOENCODING": "utf-8"},
                encoding="utf-8",
                errors="replace",
            )
            command = Command(title, who, process)
            command.readers += [_follow(process.stdout, command.output), _follow(process.stderr, command.errors)]
            self.latest = command


def _follow(stream: IO[str] | None, lines: deque[str]) -> threading.Thread:
    def read() -> None:
        assert stream
        with stream:
            for line in stream:
                lines.append(line.strip())

    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    return reader
