"""The pages in headless Chromium."""

import csv
import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.web.samples import KEY, PREDICT_KEY, PRICE, SIZE, TOWN, YES, as_csv, awkward_rows

QUIET = ["gpu", "quic", "background-networking", "component-update", "sync"]
PATIENCE = 90_000  # milliseconds; it only keeps a broken test from hanging
DRAWN = "all => Promise.all(all.map(image => image.decode().then(() => image.naturalWidth > 0)))"
expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="module")
def browser():
    if (chromium := shutil.which("chromium")) is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("chromium is not on PATH")
    with sync_playwright() as playwright:
        flags = ["--no-first-run", *(f"--disable-{feature}" for feature in QUIET)]
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture
def page(browser):
    """Fails the test on a console error, or a request to another host."""
    with browser.new_context() as context:
        page, urls, errors = context.new_page(), [], []
        page.set_default_timeout(PATIENCE)
        page.on("console", lambda said: said.type == "error" and errors.append(said.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("request", lambda request: urls.append(request.url.removeprefix("blob:")))
        yield page
        assert errors == []
        assert [url for url in urls if not url.startswith(("http://127.0.0.1:", "data:"))] == []


def choose(page, form, text, name="rows.csv"):
    file = {"name": name, "mimeType": "text/csv", "buffer": text.encode()}
    page.locator(f"{form} [type=file]").set_input_files(file)


def give_key(page, key):
    page.get_by_label("API key").fill(key)
    page.keyboard.press("Enter")


def wait_for_plots(page):
    expect(page.locator("figure img[hidden], figure[aria-busy]")).to_have_count(0)
    drawn = page.locator("figure img").evaluate_all(DRAWN)
    assert all(drawn)
    return len(drawn)


def test_from_a_file_to_predictions_with_a_key(page, keyed):
    page.goto(str(keyed.base_url))
    give_key(page, PREDICT_KEY)
    expect(page.get_by_role("alert")).to_contain_text("need the full key")
    give_key(page, KEY)

    rows = awkward_rows()
    choose(page, "#train", as_csv(rows, ";"), "Café sales.csv")
    page.get_by_label("Column to predict").select_option("sold")
    page.get_by_role("button", name="Train").click()
    page.wait_for_url("**/models/Cafe-sales/report?version=1")
    expect(page.locator("#coefficients")).to_contain_text(SIZE)
    auc = keyed.get("/models/Cafe-sales").json()["evaluation"]["metrics"]["roc_auc"]["mean"]
    expect(page.locator(".tiles")).to_contain_text(f"{auc:.3f}")
    assert wait_for_plots(page) == 7

    row = {PRICE: 1.25, SIZE: None, TOWN: "<u>Oslo</u>"}
    form = page.locator("#predict-row")
    form.get_by_label(PRICE).fill("1.25")
    form.get_by_label(SIZE).fill("")
    form.get_by_label(TOWN).select_option(row[TOWN])
    form.get_by_role("button").click()
    served = keyed.predict("Cafe-sales", [row])
    expect(form.locator(".verdict")).to_have_text(f"Prediction: {YES}")
    expect(form.locator(".answer")).to_contain_text(f"{max(served['probabilities'][0]):.1%}")
    expect(form.locator(".answer")).to_contain_text(served["warnings"][0]["message"])
    expect(form.locator(".bars").last).to_contain_text(SIZE)

    choose(page, "#predict-file", as_csv(rows))
    page.get_by_label("Column to copy").select_option("sold")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download predictions").click()
    saved = list(csv.DictReader(download.value.path().read_text("utf-8").splitlines()))
    assert [each["sold"] for each in saved] == [each["sold"] for each in rows]
    assert [each["prediction"] for each in saved] == keyed.predict("Cafe-sales", rows)[
        "predictions"
    ]

    page.get_by_role("button", name="Forget key").click()
    expect(page.get_by_label("API key")).to_be_focused()


def test_a_vote_on_a_phone_with_no_key(page, server):
    trained = server.train(awkward_rows(), target="sold", estimator="majority_vote", cv=0)
    other = server.train([[0], [1], [2], [3]], y=[0, 1, 0, 1], columns=["lone"], cv=0)
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(f"{server.base_url}/?model={other['model']}")
    expect(page.get_by_label("lone")).to_be_visible()
    expect(page.locator("#calculator .verdict")).to_contain_text("0.03433")
    page.get_by_label("With the model").select_option(trained["model"])
    page.get_by_label(PRICE).press("Enter")
    expect(page.locator("#predict-row .answer")).to_contain_text("knn: ")
    assert wait_for_plots(page) == 1
    assert page.evaluate("document.documentElement.scrollWidth") == 360

    page.get_by_role("link", name=trained["model"], exact=True).click()
    page.wait_for_url("**/report")
    assert wait_for_plots(page) == 1
    across, up = (page.locator("#axes select").nth(at) for at in (0, 1))
    with page.expect_response(lambda reply: "narrow=true" in reply.url) as redrawn:
        up.select_option(PRICE)  # which was across, so the two swap
    assert redrawn.value.ok
    expect(across).not_to_have_value(PRICE)
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_failure_is_told_beside_the_form_and_a_job_can_be_cancelled(page, keyed):
    page.goto(str(keyed.base_url))
    give_key(page, KEY)
    choose(page, "#train", "a,b\n1,x\n2,x\n3,x\n")
    page.get_by_label("Column to predict").select_option("b")
    page.get_by_role("button", name="Train").click()
    expect(page.locator("#train .error")).not_to_be_empty()
    failed = keyed.get("/jobs").json()["jobs"][0]
    expect(page.locator("#train .error")).to_have_text(failed["error"]["detail"])

    choose(page, "#train", as_csv(awkward_rows(2000)), "slow.csv")
    page.get_by_label("Column to predict").select_option("sold")
    page.get_by_label("Kind of model").select_option("forest")
    page.get_by_text("More options").click()
    page.get_by_label("Folds").fill("500")
    page.get_by_role("button", name="Train").click()
    expect(page.get_by_role("progressbar")).to_have_attribute("max", "501")
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("#train .answer")).to_have_text("The training was cancelled.")
    assert keyed.get("/jobs").json()["jobs"][0]["state"] == "cancelled"
    assert keyed.get("/models/slow").status_code == 404


def test_the_api_page_needs_no_key_and_no_other_host(page, keyed):
    page.goto(f"{keyed.base_url}/docs")
    page.locator("[data-path='/columns']").click()
    expect(page.get_by_role("button", name="Try it out")).to_be_visible()
