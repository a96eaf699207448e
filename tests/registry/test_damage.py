"""What operators do to a registry under a real server, and `jurybox check`."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from jurybox.registry.registry import Registry
from jurybox.settings import Settings
from tests.support.running import X, Y, ended, new_name, served, submit, train
from tests.support.server import JURYBOX, clean_environment, problem
from tests.support.versions import publish


def check(folder, *arguments):
    command = [JURYBOX, "check", "--registry", folder, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, env=clean_environment())
    return done.returncode, done.stdout + done.stderr


def opened(folder):
    return Registry.open(Settings(registry=str(folder)))


@pytest.mark.parametrize("has_backup", [True, False], ids=["restored", "removed"])
def test_every_worker_follows_a_restore_and_what_comes_after_it_lasts(
    pair, workers, tmp_path, has_backup
):
    (one, other), folder = workers, pair.registry / (name := new_name())
    train(one, name)
    shutil.copytree(folder, tmp_path / "backup")
    job = ended(one, submit(one, {"model": name, "X": X, "y": Y, "cv": 0}))
    assert (train(one, name), served(other, name, version=2)) == (3, (2, "low"))

    shutil.rmtree(folder)
    if has_backup:
        shutil.copytree(tmp_path / "backup", folder)
        assert served(other, name) == (1, "low")
    version = train(one, name, Y[::-1])
    assert version == 1 + has_backup
    assert [served(worker, name) for worker in workers] == [(version, "high")] * 2
    assert opened(pair.registry).load(name).number == version
    assert one.get(f"/jobs/{job['id']}").json()["result"] is None


def test_a_lost_entry_gives_the_right_version_or_an_error_that_names_it(server):
    folder = server.registry / (name := new_name())
    train(server, name), train(server, name), train(server, name, Y[::-1])
    assert server.put(f"/models/{name}/aliases/production?version=3").is_success
    (folder / "log/00000002.json").unlink()
    assert served(server, name) == (3, "high")

    (folder / "log-copy/00000002.json").unlink()
    (folder / "log/00000001.json").unlink()
    for response in (server.try_predict(name, X), server.try_train(X, y=Y, model=name)):
        assert "log/00000002.json is missing" in problem(response, 409, "damaged_model")
    assert check(server.registry, name, "--mend")[0] == 0
    assert [served(server, name), served(server, name, version=2)] == [(3, "high"), (2, "low")]


@pytest.fixture
def folder(tmp_path):
    """A model as 0.1.0 kept it, with no copies: versions 1 to 3, and then a promotion of 2."""
    registry = opened(tmp_path)
    for job in "abc":
        publish(registry, job=job)
    registry.move_alias("m", "production", 2)
    shutil.rmtree(tmp_path / "m/log-copy")
    return tmp_path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_sound_registry_passes_and_gains_its_copies(folder):
    assert check(folder) == check(folder, "--mend") == (0, "Models checked: 1. Faults: none.\n")
    shutil.rmtree(folder / "m/log")
    assert opened(folder).load("m").entry.job == "b"


def test_checking_changes_nothing_and_mending_lets_the_model_be_deleted(folder):
    (folder / "m/log/00000004.json").write_bytes(b"")
    before, (status, told) = contents(folder), check(folder)
    assert (status, contents(folder)) == (1, before)
    assert "m/log/00000004.json is damaged" in told
    status, told = check(folder, "--mend")
    assert (status, "If it moved an alias" in told) == (0, True)
    assert list(opened(folder).history("m").versions) == [1, 2, 3]
    opened(folder).delete("m", None)


def test_files_whose_numbers_cannot_be_known_are_set_aside(folder):
    data = (folder / "m/b.joblib").read_bytes()
    (folder / "m/log/00000001.json").write_bytes(b"\xff{")
    (folder / "m/log/00000002.json").unlink()
    status, told = check(folder, "--mend")
    assert (status, "'production' points at version 2, which is lost" in told) == (1, True)
    assert (folder / ".set-aside/m/b.joblib").read_bytes() == data
    assert (folder / ".set-aside/m/log/00000001.json").read_bytes() == b"\xff{"
    assert list(opened(folder).history("m").versions) == [3]
    opened(folder).move_alias("m", "production", 3)
    assert check(folder)[0] == 0


def test_damaged_files_and_newer_entries_are_told_of_and_left(folder):
    (folder / "m/a.joblib").unlink()
    (folder / "m/b.joblib").write_bytes((folder / "m/b.joblib").read_bytes()[:-1])
    status, told = check(folder, "--mend")
    assert status == 1
    assert "version 1, is missing" in told
    assert "version 2, cannot be loaded" in told

    (newer := folder / "m/log/00000005.json").write_text(entry := json.dumps({"event": "future"}))
    status, told = check(folder, "--mend")
    assert (status, "from a newer jurybox" in told, newer.read_text()) == (1, True, entry)


def test_a_version_number_that_comes_twice_is_damage(folder):
    entry = json.loads((folder / "m/log/00000002.json").read_text()) | {"job": "d"}
    (folder / "m/log/00000005.json").write_text(json.dumps(entry))
    shutil.copy(folder / "m/a.joblib", folder / "m/d.joblib")
    assert "does not follow" in opened(folder).histories()["m"].detail
    assert check(folder, "--mend")[0] == 0
    assert opened(folder).load("m").entry.job == "b"
    assert (folder / ".set-aside/m/d.joblib").exists()


@pytest.mark.parametrize(
    "harm", [(b"[1]", b"[3]"), (b"deleted", b"deletef"), "unreadable"], ids=str
)
def test_an_entry_that_is_only_slightly_wrong_gives_way_to_its_copy(folder, harm):
    opened(folder).delete("m", 1)
    right = (entry := folder / "m/log/00000005.json").read_bytes()
    entry.unlink()
    entry.symlink_to(entry) if harm == "unreadable" else entry.write_bytes(right.replace(*harm))
    assert list(opened(folder).history("m").versions) == [2, 3]
    assert (check(folder, "--mend")[0], entry.read_bytes()) == (0, right)


def test_a_stray_file_is_not_taken_for_a_version_that_was_deleted(folder):
    opened(folder).delete("m", 1)
    (folder / "m/log/00000001.json").unlink()
    shutil.copy(folder / "m/b.joblib", folder / "m/d.joblib")
    status, told = check(folder, "--mend")
    assert (status, "as version 1" in told) == (0, False)
    assert (folder / ".set-aside/m/d.joblib").exists()


def test_the_manuals_backup_holds_every_model(tmp_path):
    if not shutil.which("rsync"):
        pytest.skip("rsync is not on PATH")
    for name in (names := ["log", "logistic", "m.joblib"]):
        publish(opened(tmp_path / "models"), name)
    page = (Path(__file__).parents[2] / "docs/storage.md").read_text()
    subprocess.run(["sh", "-ec", "\n".join(re.findall("(?m)^rsync .*", page))], cwd=tmp_path)
    assert [opened(tmp_path / "backup").load(name).number for name in names] == [1, 1, 1]


def test_a_folder_with_no_models_does_not_pass(tmp_path):
    assert check(tmp_path / "mistyped")[0] == 1
