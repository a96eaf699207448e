// The forms that predict: one row with its explanation, and a file.

import { $, $$, call, columnsOf, element, filled, json, onSubmit, percent, reporting } from "./common.js";

const MOST_BARS = 12;
const text = (value) => element("bdi", {}, String(value));
const signed = (value) => (value <= -0.005 ? "−" : value < 0.005 ? "" : "+") + Math.abs(value).toFixed(2);

/** Rows of a name, a bar that runs between two shares of the width, and a figure. */
function bars(title, rows) {
  const lines = rows.map(({ name, from = 0, to, figure }) => {
    const bar = element("i", { className: to < from ? "against" : "" });
    bar.style.marginLeft = `${100 * Math.min(from, to)}%`;
    bar.style.width = `${100 * Math.abs(to - from)}%`;
    return element("li", {}, text(name), element("span", {}, bar), element("span", {}, figure));
  });
  return [element("h4", {}, ...title), element("ul", { className: "bars" }, ...lines)];
}

function shares(title, classes, values) {
  const rows = classes.map((name, at) => ({ name, to: values[at], figure: percent(values[at]) }));
  return bars([title], rows.sort((a, b) => b.to - a.to).slice(0, MOST_BARS));
}

function logOdds(why) {
  const parts = Object.entries(why.contributions).sort((a, b) => Math.abs(b[1]) - Math.abs(a[1]));
  const rest = parts.splice(MOST_BARS);
  if (rest.length) parts.push([`${rest.length} more`, rest.reduce((sum, [, part]) => sum + part, 0)]);
  parts.unshift(["Baseline", why.baseline]);
  parts.push(["Total", why.log_odds]);
  const reach = 2 * Math.max(...parts.map(([, part]) => Math.abs(part)), 1e-9);
  const hint = "A number counts by how far it is from its typical value. Bars to the right favour the class named first.";
  return bars(
    ["Why: the log-odds of ", text(why.class), " against ", text(why.against)],
    parts.map(([name, part]) => ({ name, from: 0.5, to: 0.5 + part / reach, figure: signed(part) })),
  ).concat(element("p", { className: "hint" }, hint));
}

function ballots(members, classes) {
  const rows = Object.entries(members).map(([name, { vote, probabilities }]) => {
    const sure = probabilities[classes.indexOf(vote)];
    return { name: `${name}: ${vote}`, to: sure, figure: percent(sure) };
  });
  return bars(["Why: each member's vote, and how sure it is"], rows);
}

function answerTo({ classes, predictions, probabilities, vote_shares, explanations, ...reply }) {
  const why = explanations?.[0];
  const notes = (reply.warnings ?? []).filter(({ code }) => code !== "no_explanation");
  if ("threshold" in reply) {
    notes.push({ message: `The class ${reply.positive} needs a probability of ${percent(reply.threshold)}.` });
  }
  return [
    element("p", { className: "verdict" }, "Prediction: ", element("strong", {}, text(predictions[0]))),
    ...notes.map(({ message }) => element("p", { className: "hint" }, message)),
    ...(vote_shares ? shares("Share of the votes", classes, vote_shares[0]) : []),
    ...shares("Probability", classes, probabilities[0]),
    ...(!why ? [] : why.members ? ballots(why.members, classes) : logOdds(why)),
  ];
}

export function startPredicting(forms) {
  const { model, version } = forms.dataset;
  const url = `/predict_proba?${new URLSearchParams({ model, version })}`;
  const [row, file] = [$("#predict-row", forms), $("#predict-file", forms)];

  onSubmit(row, async () => {
    const cells = $$("[data-feature]", row).map(({ dataset, type, value }) => [
      dataset.feature,
      value === "" ? null : type === "number" ? Number(value) : value,
    ]);
    const body = JSON.stringify({ X: [Object.fromEntries(cells)], explain: true });
    $(".answer", row).append(...answerTo(await json(url, { method: "POST", body })));
  });

  const { keep, file: chosen } = file.elements;
  chosen.addEventListener("change", () =>
    reporting(file, async () => {
      keep.length = 1;
      for (const name of (await columnsOf(file)) ?? []) keep.append(new Option(name, name));
      keep.disabled = keep.length === 1;
    }),
  );
  onSubmit(file, async () => {
    const options = { method: "POST", body: filled(file), headers: { Accept: "text/csv" } };
    const href = URL.createObjectURL(await (await call(url, options)).blob());
    const download = `${chosen.files[0].name.replace(/\.[^.]*$/, "")}-predictions.csv`;
    const link = element("a", { href, download }, download);
    $(".answer", file).append("Saved as ", link, ".");
    link.click();
  });
}
