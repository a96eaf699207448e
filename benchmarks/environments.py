"""A virtual environment for each peer, since their requirements conflict."""

import subprocess
import sys
import venv
from pathlib import Path

HERE = Path(__file__).parent


def environment(name: str) -> Path:
    """The Python that has `requirements/NAME.txt`; built when absent or when that file changes."""
    requirements = HERE / "requirements" / f"{name}.txt"
    home = HERE / ".work" / name
    python = home / "bin" / "python"
    installed = home / "installed.txt"
    if not installed.exists() or installed.read_text() != requirements.read_text():
        print(f"Installing {name}", file=sys.stderr)
        venv.create(home, clear=True, symlinks=True, with_pip=True)
        pip = [python, "-m", "pip", "--quiet", "--disable-pip-version-check"]
        subprocess.run([*pip, "install", "-r", requirements], stdout=sys.stderr, check=True)
        installed.write_text(requirements.read_text())
    return python
