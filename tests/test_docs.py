"""The manual's examples give the replies that it shows, and it leaves nothing out."""

import json
import re
import subprocess
import sys
from decimal import Decimal
from pathlib import Path
from typing import get_args

import pytest

from jurybox.api.app import create_app
from jurybox.errors import Code, NoticeCode
from jurybox.options import BY_TYPE, EnsembleErrorOptions, PredictOptions, TrainOptions
from jurybox.settings import Settings, variable
from tests.support.server import Server

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MANUAL = "\n".join(page.read_text() for page in PAGES)


def examples(page):
    """Each command of the page's console blocks, and the reply that is shown for it."""
    for block in re.findall(r"```console\n(.*?)```", (ROOT / page).read_text(), re.DOTALL):
        for example in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
            command, _, reply = example.partition("\n{")
            yield command, reply and json.loads("{" + reply, parse_float=Decimal)


def cut_to(shown, real):
    """The real reply, with only the fields and the digits that are shown."""
    if isinstance(shown, dict):
        return {key: cut_to(value, real[key]) for key, value in shown.items()}
    if isinstance(shown, list):
        return [cut_to(*pair) for pair in zip(shown, real, strict=True)]
    return Decimal(repr(real)).quantize(shown) if isinstance(shown, Decimal) else real


def test_the_examples_give_the_replies_shown(tmp_path):
    with Server(tmp_path, "--demo") as server:
        for page in ("README.md", "docs/models.md"):
            found = list(examples(page))
            assert found
            for command, shown in found:
                local = command.replace("localhost:8000", f"127.0.0.1:{server.port}")
                local = local.replace(".venv/bin/python ", f"{sys.executable} {ROOT}/")
                reply = subprocess.check_output(["bash", "-c", local], cwd=tmp_path)
                assert not shown or cut_to(shown, json.loads(reply)) == shown, command


OPTIONS = (TrainOptions, PredictOptions, EnsembleErrorOptions, *BY_TYPE.values())
NAMES = {
    "settings": [variable(name) for name in Settings.model_fields],
    "error codes": get_args(Code),
    "warning codes": get_args(NoticeCode),
    "options": [name for kind in OPTIONS for name in kind.model_fields],
}


@pytest.mark.parametrize("kind", NAMES)
def test_every_name_is_documented(kind):
    assert [name for name in NAMES[kind] if not re.search(rf"`{name}[`=]", MANUAL)] == []


def test_every_route_is_documented():
    paths = [path for path in create_app(Settings()).openapi()["paths"] if "/v2" not in path]
    assert [path for path in paths if not re.search(rf"[` ]{re.escape(path)}[`?]", MANUAL)] == []


def test_links_between_pages_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)
