import sys
import time

from ingest import progress


def test_quick_work_shows_nothing(capsys):
    with progress.progress_line() as show:
        show("Reading")
    assert capsys.readouterr().err == ""


def test_slow_work_shows_its_latest_line_as_plain_text_in_a_log_and_on_a_terminal(capsys, monkeypatch):
    monkeypatch.setattr(progress, "QUIET_S", 0)
    monkeypatch.setattr(progress, "_LOG_S", 0.01)
    monkeypatch.setenv("TERM", "xterm")
    for is_terminal in (False, True):
        monkeypatch.setattr(sys.stderr, "isatty", lambda answer=is_terminal: answer)
        shown, deadline = "", time.monotonic() + 30
        with progress.progress_line() as show:
            show("Reading [red]a\x1b]")
            while "Reading" not in shown and time.monotonic() < deadline:
                time.sleep(0.02)
                shown += capsys.readouterr().err
        assert "Reading [red]a\ufffd]" in shown
