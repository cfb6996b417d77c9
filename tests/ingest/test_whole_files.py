import os
import subprocess
import sys
from pathlib import Path

import pytest

from ingest import whole_files
from ingest.errors import SpeedstatsError
from ingest.whole_files import locked, write_whole


def test_a_file_keeps_its_mode_and_a_link_to_it_stays_a_link(tmp_path):
    real, link = tmp_path / "real.csv", tmp_path / "link.csv"
    real.write_bytes(b"old")
    real.chmod(0o660)
    link.symlink_to(real)
    write_whole(link, b"new")
    assert (real.read_bytes(), real.stat().st_mode & 0o777, link.is_symlink()) == (b"new", 0o660, True)


def test_a_write_that_fails_midway_leaves_the_old_file_and_nothing_else(tmp_path):
    resource = pytest.importorskip("resource")
    path, usual = tmp_path / "all.csv", resource.getrlimit(resource.RLIMIT_FSIZE)
    path.write_bytes(b"old")
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, usual[1]))
    try:
        with pytest.raises(SpeedstatsError, match="left as it was"):
            write_whole(path, bytes(2**21))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert [(each.name, each.read_bytes()) for each in tmp_path.iterdir()] == [("all.csv", b"old")]


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_whole(pipe, b"rows")
        assert reader.read() == b"rows"


def test_the_rename_waits_for_a_reader_on_windows(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError(13, "Access is denied")

    monkeypatch.setattr(Path, "replace", refuse)
    monkeypatch.setattr(whole_files.time, "sleep", lambda seconds: monkeypatch.undo())
    write_whole(tmp_path / "notes.json", b"{}")
    assert (tmp_path / "notes.json").read_bytes() == b"{}"


def test_others_can_take_the_lock_in_a_folder_that_they_can_write(tmp_path):
    tmp_path.chmod(0o775)
    with locked(tmp_path / "db", 0):
        assert (tmp_path / "db.lock").stat().st_mode & 0o060 == 0o060


@pytest.mark.parametrize("name", ["notes.json", "n" * 200])
def test_the_draft_of_a_killed_writer_is_cleared_by_the_next(tmp_path, name):
    code = "import os, sys, pathlib, ingest.whole_files as w; os.fsync = os._exit\n"
    code += "w.write_whole(pathlib.Path(sys.argv[1]), b'half')"
    subprocess.run([sys.executable, "-c", code, tmp_path / name], check=False)
    assert list(tmp_path.glob("*.new"))
    with locked(tmp_path / name, 0):
        assert not list(tmp_path.glob("*.new"))
