// The training form: offer the file's columns, follow the job, and land on its report.

import { $, $$, call, columnsOf, element, filled, json, onSubmit, reporting } from "./common.js";

const LARGE = 5e6; // bytes

function nameFor(file) {
  const plain = file.name.replace(/\..*/, "").normalize("NFKD").replace(/\p{M}/gu, "");
  return plain.replace(/[^\w-]+/g, "-").replace(/^[_-]+|-+$/g, "").slice(0, 64) || "default";
}

async function offerColumns(form) {
  const { target } = form.elements;
  const before = target.value;
  const wait = (text) => target.replaceChildren(new Option(text, ""));
  wait("Reading the file…");
  target.disabled = $("#ignore").hidden = true;
  $("#ignore div").replaceChildren();
  const columns = await columnsOf(form).catch((error) => {
    if (error.name !== "AbortError") wait("Choose another file");
    throw error;
  });
  wait(columns ? "Choose a column" : "Choose a file first");
  for (const name of columns ?? []) {
    target.append(new Option(name, name, false, name === before));
    const box = element("input", { type: "checkbox", name: "ignore", value: name });
    $("#ignore div").append(element("label", { className: "check" }, box, name));
  }
  target.disabled = $("#ignore").hidden = !columns;
}

function showProgress({ stage, done, total }) {
  const bar = $("#train progress");
  if (total) Object.assign(bar, { max: total, value: done });
  else bar.removeAttribute("value");
  const fits = total ? `: ${done} of ${total} fits` : "…";
  $("#stage").textContent = stage[0].toUpperCase() + stage.slice(1) + fits;
}

/** The finished job, or null if it was cancelled during the upload. */
async function runJob(form) {
  const [body, upload] = [filled(form), new AbortController()];
  body.set("wait", "false");
  showProgress({ stage: "sending the file" });
  // A small file may have arrived already, and then only its job can be cancelled.
  let isUnwanted = false;
  $("#cancel").onclick = () => {
    isUnwanted = true;
    if (body.get("file").size > LARGE) upload.abort();
  };
  let job = await json("/train", { method: "POST", body, signal: upload.signal }).catch((error) => {
    if (error.name !== "AbortError") throw error;
  });
  if (!job) return null;
  const url = `/jobs/${job.id}`;
  $("#cancel").onclick = () => reporting(form, () => call(url, { method: "DELETE" }));
  if (isUnwanted) await $("#cancel").onclick();
  while (["queued", "running"].includes(job.state)) {
    showProgress(job.progress);
    await new Promise((resolve) => setTimeout(resolve, 250));
    job = await json(url);
  }
  return job;
}

export function startTraining(form) {
  const { file, model, target } = form.elements;
  let suggested = "";
  file.addEventListener("change", () => {
    if (file.files[0] && model.value === suggested) model.value = suggested = nameFor(file.files[0]);
  });
  for (const field of [file, ...$$("[data-reading]", form)]) {
    field.addEventListener("change", () => reporting(form, () => offerColumns(form)));
  }
  // The Back button brings the file back, but not its columns.
  addEventListener("pageshow", () => target.disabled && file.dispatchEvent(new Event("change")));

  onSubmit(form, async () => {
    if (target.disabled) throw new Error("Choose a file that can be read, and then its column.");
    const progress = $(".progress", form);
    progress.hidden = false;
    const job = await runJob(form).finally(() => {
      if (progress.contains(document.activeElement)) $("button", form).focus();
      progress.hidden = true;
    });
    if (job?.state === "failed") throw new Error(job.error.detail);
    if (job?.state === "succeeded") location.assign(`/models/${job.model}/report?version=${job.version}`);
    else $(".answer", form).textContent = "The training was cancelled.";
  });
}
