// A report's plots, and its curl command.

import { $, $$, showPlot } from "./common.js";

const phone = matchMedia("(max-width: 44rem)");

function draw(figure) {
  const query = new URLSearchParams(phone.matches ? { narrow: true } : {});
  if ("axes" in figure.dataset) {
    $$("#axes select").forEach((select, at) => query.set("xy"[at], select.value));
  }
  return showPlot(figure, `${figure.dataset.src}&${figure.matches(".whole") ? query : ""}`);
}

/** One at a time: the server draws no faster, and the forms need a free connection. */
async function drawAll(selector) {
  for (const figure of $$(selector)) await draw(figure);
}

export function startReport(curl) {
  drawAll("[data-src]");
  phone.addEventListener("change", () => drawAll("[data-src].whole"));

  const selects = $$("#axes select");
  let before = selects.map((select) => select.value);
  $("#axes")?.addEventListener("change", ({ target }) => {
    const at = selects.indexOf(target);
    if (target.value === before[1 - at]) selects[1 - at].value = before[at];
    before = selects.map((select) => select.value);
    drawAll("[data-axes]");
  });

  // Behind a proxy, only the browser knows the address that works.
  curl.textContent = curl.textContent.replace(curl.dataset.origin, location.origin);
  $("#copy").addEventListener("click", async ({ target }) => {
    getSelection().selectAllChildren(curl);
    // The clipboard is withheld from a page that is served over plain HTTP.
    const copying = navigator.clipboard?.writeText(curl.textContent) ?? Promise.reject();
    target.textContent = await copying.then(() => "Copied", () => "Selected: now copy it");
  });
}
