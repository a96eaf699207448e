"""Starting with a cache of compiled code that is damaged, full or absent."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

KERNELS = """
from jurybox.compiled import compiled

@compiled("f8(f8)", inline=True)
def inner(x):
    return x * 2.0

@compiled("f8(f8)")
def outer(x):
    return inner(x) + 1
"""
SCRIPT = """
import resource, sys
import jurybox.compiled
if sys.argv[1:]:
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[1]),) * 2)
from kernels import inner, outer
print(outer(3), sum(len(each.stats.cache_hits) for each in (inner, outer)))
"""


@pytest.fixture
def start(tmp_path):
    """Gives the answer, and how many of the two functions were read from the cache."""
    (tmp_path / "kernels.py").write_text(KERNELS)
    folders = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "XDG_CACHE_HOME": str(tmp_path / "home")}

    def run(*largest_file):
        command = [sys.executable, "-B", "-c", SCRIPT, *map(str, largest_file)]
        ended = subprocess.run(
            command, cwd=tmp_path, env=os.environ | folders, capture_output=True, text=True
        )
        assert (ended.returncode, ended.stderr) == (0, "")
        return tuple(map(float, ended.stdout.split()))

    return run


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_damaged_files_are_replaced(start, tmp_path, suffix):
    assert start() == (7, 0)
    emptied, halved = tmp_path.rglob(f"kernels.*.{suffix}")
    os.truncate(emptied, 0)
    os.truncate(halved, halved.stat().st_size // 2)
    assert start() == (7, 0)
    assert start() == (7, 2)


def test_a_full_disk_neither_stops_it_nor_brings_back_older_code(start, tmp_path):
    assert start(0) == (7, 0)
    assert start() == (7, 0)
    (tmp_path / "kernels.py").write_text(KERNELS.replace("2.0", "20.0"))
    room_for_an_index = 3000
    for file in tmp_path.rglob("kernels.*.nb?"):
        assert (file.stat().st_size < room_for_an_index) == (file.suffix == ".nbi")
    assert start(room_for_an_index) == (61, 0)
    assert start() == (61, 0)


def test_files_that_can_be_neither_read_nor_replaced_do_not_stop_it(start, tmp_path):
    start()
    for file in list(tmp_path.rglob("kernels.*.nbi")):  # permissions would not hold back root
        file.unlink()
        file.mkdir()
    assert start() == (7, 0)


def test_no_folder_is_needed(start, tmp_path):
    for name in ("cache", "home", "__pycache__"):
        (tmp_path / name).touch()
    assert start() == (7, 0)


@pytest.mark.skipif(sys.platform != "linux", reason="the image has GNU's mv")
def test_the_launcher_of_the_image_leaves_a_whole_cache_or_none(tmp_path):
    dockerfile = (Path(__file__).parents[1] / "Dockerfile").read_text()
    lines = dockerfile[dockerfile.index("'#!/bin/sh'") : dockerfile.index("' > /opt") + 1]
    script = "\n".join(re.findall("'(.*)'", lines)).replace("/opt/jurybox", str(tmp_path))
    for folder in ("kernels", "bin", "tmp"):
        (tmp_path / folder).mkdir()
    (tmp_path / "bin" / "jurybox").symlink_to("/bin/true")
    (tmp_path / "kernels" / "code.nbc").write_bytes(bytes(100_000))
    variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "tmp" / "cache")}

    def launch(before=""):
        return subprocess.Popen(["sh", "-c", before + script], env=variables)

    assert launch("trap '' XFSZ; ulimit -f 1\n").wait() == 0
    assert not list((tmp_path / "tmp").iterdir())
    assert [each.wait() for each in [launch() for _ in range(8)]] == [0] * 8
    assert [each.name for each in (tmp_path / "tmp").rglob("*")] == ["cache", "code.nbc"]
    assert (tmp_path / "tmp" / "cache" / "code.nbc").stat().st_size == 100_000
