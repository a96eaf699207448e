import asyncio
import os
from functools import partial

from jurybox.web import plot_cache
from jurybox.web.plot_cache import PlotCache, draw_once


def test_workers_that_ask_together_share_one_drawing(tmp_path):
    """Random bytes stand for a drawing, so two drawings would never be equal."""
    workers = [PlotCache(tmp_path / "plots", 1 << 30) for _ in range(2)]

    async def ask(key):
        return set(await asyncio.gather(*(w.picture(key, os.urandom, 16) for w in workers * 3)))

    try:
        first, other, again = (asyncio.run(ask(key)) for key in ("a", "b", "a"))
    finally:
        for worker in workers:
            worker.close()
    assert len(first) == len(other) == 1
    assert first == again != other


def test_the_least_recently_seen_go_first(tmp_path, monkeypatch):
    monkeypatch.setattr(plot_cache, "MOST_BYTES", 250)
    for age, name in enumerate(["old.svg", "newer.svg"]):
        draw_once(tmp_path / name, partial(os.urandom, 100))
        os.utime(tmp_path / name, (age, age))
    draw_once(tmp_path / "old.svg", partial(os.urandom, 100))
    draw_once(tmp_path / "newest.svg", partial(os.urandom, 100))
    assert {path.name for path in tmp_path.glob("*.svg")} == {"old.svg", "newest.svg"}
