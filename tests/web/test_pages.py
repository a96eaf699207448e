import html
import json
import os
import re
import shutil
import subprocess

import pytest

from tests.support.server import problem
from tests.web.samples import KEY, PREDICT_KEY, SIZE, YES, awkward_rows

CALLERS = {"nobody": "", "wrong": "Bearer wrong", "predictor": f"Bearer {PREDICT_KEY}"}


@pytest.fixture(scope="module")
def trained(keyed):
    rows = [row | {"constant": 1} for row in awkward_rows()]
    return keyed.train(rows, target="sold", model="secret", estimator={"penalty": "none"})


def test_the_report_is_whole_without_a_script(keyed, trained):
    response = keyed.get("/models/secret/report")
    text = html.unescape(response.text)
    evaluation, [warning] = trained["evaluation"], trained["warnings"]
    auc, guess = evaluation["metrics"]["roc_auc"], evaluation["baseline"]["accuracy"]
    assert text.index(warning["message"]) < text.index(f"{auc['mean']:.3f}")
    assert f"Baseline {guess['mean']:.3f}" in text
    assert f"{abs(trained['coefficients'][1]['estimate']):.4g}" in text
    assert "plots/steps.svg?version=1" in text
    assert "search.svg" not in text
    assert SIZE in text
    assert SIZE not in response.text
    assert KEY not in text
    assert "script-src 'self';" in response.headers["content-security-policy"]
    assert response.headers["x-content-type-options"] == "nosniff"


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_curl_command_works_as_pasted(keyed, trained):
    command = re.search(r'id="curl".*?>(.*?)</pre>', keyed.get("/models/secret/report").text, re.S)
    shell = {"PATH": os.environ["PATH"], "JURYBOX_API_KEY": KEY}
    reply = subprocess.check_output(html.unescape(command[1]), shell=True, env=shell)
    assert json.loads(reply) == keyed.post("/predict_proba", json=trained["example"]).json()


@pytest.mark.parametrize("caller", CALLERS)
def test_without_the_full_key_every_page_is_the_same_shell(keyed, trained, caller):
    paths = ["/", "/?model=secret", "/models/secret/report", "/models/absent/report?version=7"]
    replies = [keyed.get(path, headers={"authorization": CALLERS[caller]}) for path in paths]
    [(status, text)] = {(reply.status_code, reply.text) for reply in replies}
    assert status == 200
    assert 'id="unlock"' in text
    assert "secret" not in text
    assert YES not in text


@pytest.mark.parametrize(("caller", "status"), [("nobody", 401), ("predictor", 403)])
def test_only_the_full_key_reaches_training_rows(keyed, trained, caller, status):
    headers = {"authorization": CALLERS[caller]}
    for path in ("plots/boundary.svg", "plots/steps.svg", "plots/calibration.svg", "download"):
        problem(keyed.get(f"/models/secret/{path}", headers=headers), status)
    problem(keyed.get("/ensemble-error.svg?model=secret", headers=headers), status)
    problem(keyed.post("/columns", content="a,b\n1,2\n", headers=headers), status)


def test_another_site_gets_the_shell_from_a_server_with_no_key(server):
    assert 'id="train"' in server.get("/").text
    assert 'id="shell"' in server.get("/", headers={"sec-fetch-site": "cross-site"}).text


def test_a_missing_report_is_a_page_only_for_a_browser(keyed):
    problem(keyed.get("/models/absent/report"), 404, "model_not_found")
    page = keyed.get("/models/absent/report", headers={"accept": "text/html"})
    assert page.status_code == 404
    assert "<p>There is no model called 'absent'." in html.unescape(page.text)


def test_the_home_page_outlives_a_model_that_cannot_be_had(keyed, trained):
    text = html.unescape(keyed.get("/?model=absent").text)
    assert "no model called 'absent'" in text
    assert 'href="/models/secret/report?version=1"' in text


def test_static_files_are_only_those(server):
    assert server.get("/static/main.js").headers["content-type"].startswith("text/javascript")
    for name in ("absent.js", "%2e%2e", "..%2fpages.py", "%00"):
        problem(server.get(f"/static/{name}"), 404)
