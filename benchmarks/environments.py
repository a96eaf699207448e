"""A virtual environment for each peer, since their requirements conflict."""

import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
UV = shutil.which("uv") or HERE.parent / ".uv" / "bin" / "uv"  # where make puts it
OLDER_PYTHONS = {"mlserver": "3.12"}  # The others run on the same Python as jurybox.


def environment(name: str) -> Path:
    """The Python that has `requirements/NAME.txt`; built when absent or when that file changes."""
    requirements = HERE / "requirements" / f"{name}.txt"
    home = HERE / ".work" / name
    installed = home / "installed.txt"
    if not installed.exists() or installed.read_text() != requirements.read_text():
        print(f"Installing {name}", file=sys.stderr)
        for command in (
            ["venv", "--clear", "--python", OLDER_PYTHONS.get(name, sys.executable), home],
            ["pip", "install", "--python", home, "--requirements", requirements],
        ):
            subprocess.run([UV, "--quiet", *command], stdout=sys.stderr, check=True)
        installed.write_text(requirements.read_text())
    return home / "bin" / "python"
