from functools import partial

import pytest

from ingest.settings import load_settings
from speedstats import launch
from speedstats.answers.names import label_of
from speedstats.demo import database, simulation
from speedstats.history.cache import load_histories


@pytest.fixture(autouse=True)
def _small_demo(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "user_cache_path", lambda *_, **__: tmp_path / "cache")
    monkeypatch.setattr(simulation, "simulate", partial(simulation.simulate, 60))


def test_the_demo_is_labelled_made_once_and_kept_apart_from_the_users_data(db):
    made = database.demo_database()
    written_at = made.stat().st_mtime_ns
    (history,) = load_histories(database.demo_database(), None).values()
    assert (label_of(history), len(history.patches)) == ("Simulated data", 60)
    assert history.patches["url"].null_count() == 60
    assert made.stat().st_mtime_ns == written_at
    assert not db.exists()


def test_settings_for_another_bot_do_not_empty_the_demo(cli, tmp_path, monkeypatch):
    (tmp_path / "speedstats.toml").write_text('authors = ["my-bot"]')
    served = []
    monkeypatch.setattr(launch, "_serve", lambda db, *_, **__: served.append(db))
    cli("demo")
    (history,) = load_histories(served[0], load_settings()).values()
    assert len(history.runs) > 60
