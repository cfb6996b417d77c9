"""The commands that start the dashboard, from a checkout or an install, in any folder."""

import os
import socket
import threading
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import click

from ingest.errors import SpeedstatsError
from ingest.jobs.options import Command, config_option, db_option
from ingest.settings import CONFIG_VARIABLE, Settings

READ_ONLY_VARIABLE = "SPEEDSTATS_READ_ONLY"

_port_option = click.option(
    "--port",
    type=click.IntRange(1, 65535),
    metavar="N",
    help="The port on 127.0.0.1. Default: 8501, or the next free one.",
)
_read_only_option = click.option(
    "--read-only", is_flag=True, help="Turn off notes and uploads, for a shared deployment."
)


@click.command(cls=Command)
@_port_option
@_read_only_option
@db_option
@config_option
def dashboard(port: int | None, read_only: bool, db: Path, settings: Settings | None) -> None:
    """Open the dashboard."""
    _serve(db, port, read_only=read_only)


@click.command(cls=Command)
@_port_option
@_read_only_option
def demo(port: int | None, read_only: bool) -> None:
    """Open the dashboard on three simulated years."""
    from speedstats.demo.database import demo_database

    os.environ[CONFIG_VARIABLE] = os.devnull  # the user's authors and formats would leave nothing of it
    _serve(demo_database(), port, read_only=read_only)


def _serve(db: Path, port: int | None, *, read_only: bool) -> None:
    """Serves until interrupted. Streamlit takes its settings from `.streamlit/` beside the script."""
    from streamlit.web.cli import main as streamlit

    package = Path(__file__).resolve().parent
    root = package / "_app" if (package / "_app").is_dir() else package.parent
    os.environ["SPEEDSTATS_DB"] = str(db)
    if read_only:
        os.environ[READ_ONLY_VARIABLE] = "1"
    if port and _is_taken(port):
        raise SpeedstatsError(f"Port {port} is in use. Choose another with --port.")
    threading.Thread(target=_load_ahead, daemon=True).start()
    flags = [f"--server.port={port}"] if port else []
    streamlit(["run", str(root / "dashboard.py"), *flags], prog_name="streamlit")


def _load_ahead() -> None:
    """Works out the answers that the first page needs, while the server and the browser start."""
    from speedstats.answers.findings import findings
    from speedstats.answers.health import problems
    from speedstats.history.latest import newest

    with suppress(SpeedstatsError):  # the first page will say it
        history = next(iter(newest()[1].result().values()))
        import_module("speedstats.charts.trends")
        findings(history, {})
        problems(history)


def _is_taken(port: int) -> bool:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return True
    return False
