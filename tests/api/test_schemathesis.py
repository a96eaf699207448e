"""Generated requests find no 5xx, and no reply outside the OpenAPI document."""

import os
import subprocess
import sys
from pathlib import Path

from tests.support.running import X, Y


def test_generated_requests_get_documented_replies(strict, tmp_path):
    """The server's low limits bound the trainings that can be asked for."""
    for name, estimator in {"logistic": "logistic", "vote": "majority_vote"}.items():
        strict.train(X, y=Y, model=name, estimator=estimator, cv=2)
        strict.put(f"/models/{name}/aliases/kept?version=1")  # which keeps it from deletion
    command = [
        Path(sys.executable).with_name("schemathesis"),
        *("--config-file", Path(__file__).with_name("schemathesis.toml")),
        *("run", strict.base_url.join("/openapi.json")),
        *("--header", f"Authorization: {strict.headers['authorization']}"),
    ]
    run = subprocess.run(
        list(map(str, command)),
        cwd=tmp_path,
        env=os.environ | {"NO_PROXY": "*"},
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert run.returncode == 0, run.stdout + run.stderr
