"""Start the dashboard, from a checkout or an install, in any folder."""

import os
import socket
from pathlib import Path

from ingest.errors import SpeedstatsError

READ_ONLY_VARIABLE = "SPEEDSTATS_READ_ONLY"


def serve(db: Path, port: int | None, *, read_only: bool) -> None:
    """Runs until interrupted. Streamlit takes its settings from `.streamlit/` beside the script."""
    from streamlit.web.cli import main as streamlit

    package = Path(__file__).resolve().parent
    root = package / "_app" if (package / "_app").is_dir() else package.parent
    os.environ["SPEEDSTATS_DB"] = str(db)
    if read_only:
        os.environ[READ_ONLY_VARIABLE] = "1"
    if port and _is_taken(port):
        raise SpeedstatsError(f"Port {port} is in use. Choose another with --port.")
    flags = [f"--server.port={port}"] if port else []
    streamlit(["run", str(root / "dashboard.py"), *flags], prog_name="streamlit")


def _is_taken(port: int) -> bool:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return True
    return False
