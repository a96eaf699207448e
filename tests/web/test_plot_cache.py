import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from jurybox.scratch import Scratch
from jurybox.web import plot_cache
from jurybox.web.plot_cache import draw_once, path_of


def test_workers_that_ask_together_share_one_drawing(tmp_path):
    """Random bytes stand for a drawing, so two drawings would never be equal."""

    def ask(key):
        paths, drawings = [path_of(Scratch(tmp_path), key)] * 6, [partial(os.urandom, 10**6)] * 6
        with ThreadPoolExecutor(6) as pool:
            return set(pool.map(draw_once, paths, drawings))

    first, other, again = map(ask, ("a", "b", "a"))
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
