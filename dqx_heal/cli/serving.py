"""`dqx-heal review serve`: the review app, alone or beside Dagster."""

import ipaddress
import os
import secrets
import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Annotated
from urllib.parse import urlencode

import typer

from dqx_heal.cli.common import HERE, ProjectDir, current_user, out, views
from dqx_heal.errors import SettingsError
from dqx_heal.review import APP_PORT

app = typer.Typer()
TOKEN_VARIABLE = "DQX_HEAL_REVIEW_TOKEN"
MIN_TOKEN_LENGTH = 16
Repeatable = list[str] | None


@app.command()
def serve(
    project: ProjectDir = HERE,
    port: int = APP_PORT,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    allow_host: Annotated[Repeatable, typer.Option(help="A host name by which people reach it. Repeatable.")] = None,
    trusted_proxy: Annotated[
        Repeatable, typer.Option(help="The address or network of a proxy that signs people in. Repeatable.")
    ] = None,
    user_header: Annotated[str, typer.Option(help="Where that proxy puts the person's name.")] = "X-Forwarded-Email",
    beside_dagster: Annotated[str | None, typer.Option(hidden=True)] = None,
) -> None:
    """Start the review app, for people who have no terminal."""
    from dqx_heal.web.access import Access
    from dqx_heal.web.commands import Commands
    from dqx_heal.web.server import listen, server_for
    from dqx_heal.web.shared_site import Site

    try:
        proxies = tuple(ipaddress.ip_network(given, strict=False) for given in trusted_proxy or ())
    except ValueError as error:
        raise SettingsError(f"--trusted-proxy takes an address such as 127.0.0.1 or 10.0.0.0/8: {error}.") from error
    token = _read_token()
    folder = project.resolve()
    host_names = tuple(name.lower() for name in [host, *(allow_host or ())])
    access = Access(token, current_user(), host_names, proxies, user_header)
    views(folder, None)  # a mistake in the project file is reported here, and not on the first page
    listening = listen(host, port)
    site = Site(folder, lambda: views(folder, None), access, Commands(folder), beside_dagster)
    run, stop = server_for(site, listening)
    query = "" if os.environ.get(TOKEN_VARIABLE) else f"?{urlencode({'token': token})}"  # a chosen token is not logged
    out.print(f"The review app is at {address(host, listening.getsockname()[1])}/{query}", style="bold", soft_wrap=True)
    if beside_dagster:
        threading.Thread(target=_stop_at_end_of_input, args=[stop], daemon=True).start()
    run()


def _read_token() -> str:
    """Return the token from the environment, or a random one."""
    token = os.environ.get(TOKEN_VARIABLE, "").strip() or secrets.token_urlsafe(24)
    if len(token) < MIN_TOKEN_LENGTH:
        raise SettingsError(f"{TOKEN_VARIABLE} must have {MIN_TOKEN_LENGTH} characters or more.")
    return token


def address(host: str, port: int) -> str:
    """Return the URL at which a browser on this machine reaches a server that listens there."""
    host = "127.0.0.1" if host in ("0.0.0.0", "::", "") else host
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _stop_at_end_of_input(stop: Callable[[], None]) -> None:
    """Wait until standard input closes, as it does when Dagster's process ends, and then stop."""
    os.read(sys.stdin.fileno(), 1)
    stop()


def start_beside_dagster(project: Path, port: int, dagster_url: str) -> str:
    """Start the app in a process of its own, which ends when this one does. Return its URL."""
    from dqx_heal.web.server import listen

    # A short token or a busy port should fail here, and not in a process that nobody waits for.
    _read_token()
    with listen("127.0.0.1", port) as trial:
        port = trial.getsockname()[1]
    # We never write to this pipe, and keep it open when we become Dagster. When Dagster ends, the app's input closes.
    reading, writing = os.pipe()
    os.set_inheritable(writing, True)
    arguments = ["review", "serve", "--project", str(project), "--port", str(port), "--beside-dagster", dagster_url]
    subprocess.Popen([sys.executable, "-m", "dqx_heal", *arguments], stdin=reading)
    os.close(reading)
    return address("127.0.0.1", port)
