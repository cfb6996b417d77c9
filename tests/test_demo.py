from functools import partial

from speedstats import demo, simulation
from speedstats.loading import load_histories


def test_the_demo_is_labelled_made_once_and_kept_apart_from_the_users_data(db, tmp_path, monkeypatch):
    monkeypatch.setattr(demo, "user_cache_path", lambda *_, **__: tmp_path / "cache")
    monkeypatch.setattr(simulation, "simulate", partial(simulation.simulate, 60))
    made = demo.demo_database()
    written_at = made.stat().st_mtime_ns
    (history,) = load_histories(demo.demo_database(), None).values()
    assert (history.label, len(history.pulls)) == ("Simulated data", 60)
    assert history.pulls["url"].null_count() == 60
    assert made.stat().st_mtime_ns == written_at
    assert not db.exists()
