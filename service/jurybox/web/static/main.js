// Opens the page, with the key if it needs one, and starts whatever parts it has.

import { $, element, filled, json, key, onSubmit, page, reporting, showPlot } from "./common.js";
import { startPredicting } from "./predict.js";
import { startReport } from "./report.js";
import { startTraining } from "./train.js";

/** Put the real page in the shell's place, if the server gives it. */
async function open() {
  const real = await page(location.href);
  if ($("#shell", real)) return false;
  document.title = real.title;
  $("main").replaceWith($("main", real));
  document.getElementById(location.hash.slice(1))?.scrollIntoView();
  start();
  return true;
}

function askForKey() {
  $("#shell section").hidden = false;
  if (!$("#unlock")) return;
  $("#key").focus();
  onSubmit($("#unlock"), async () => {
    const given = $("#key").value.trim();
    key.set(given);
    if (/^[ -~]+$/.test(given) && (await open())) return;
    key.forget();
    throw new Error("That key does not open these pages. They need the full key, not the predict key.");
  });
}

function startCalculator(form) {
  onSubmit(form, async () => {
    const query = new URLSearchParams(filled(form));
    const error = (await json(`/ensemble-error?${query}`)).ensemble_error;
    const chance = element("strong", {}, String(Number(error.toPrecision(4))));
    $(".answer", form).append(element("p", { className: "verdict" }, "The vote's error is ", chance));
    showPlot($("#curve"), `/ensemble-error.svg?${query}`);
  });
  form.requestSubmit();
}

function startChooser(select) {
  select.addEventListener("change", () =>
    reporting($("#predict"), async () => {
      const name = select.value;
      const forms = $("#predicting", await page(`/?model=${name}`));
      if (name !== select.value) return;
      if (!forms) throw new Error("The model is gone, or the key has changed. Reload the page.");
      $("#predicting").replaceWith(forms);
      history.replaceState(null, "", `/?model=${name}`);
      if (forms.dataset.model) startPredicting(forms);
    }),
  );
}

function start() {
  const parts = {
    "#train": startTraining,
    "#chosen": startChooser,
    "#predicting[data-model]": startPredicting,
    "#calculator": startCalculator,
    "#curl": startReport,
    "#forget": (button) => {
      button.hidden = false;
      button.addEventListener("click", () => (key.forget(), location.reload()));
    },
  };
  for (const [selector, begin] of Object.entries(parts)) if ($(selector)) begin($(selector));
}

// A server with no key also sends the shell, to someone who follows a link from another site.
if (!$("#shell")) start();
else if (!(await open().catch(() => false))) askForKey();
