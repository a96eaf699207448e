// Calling the API with the key, and the little that every form needs.

export const $ = (selector, within = document) => within.querySelector(selector);
export const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];

export const key = {
  get: () => sessionStorage.getItem("jurybox-key"),
  set: (value) => sessionStorage.setItem("jurybox-key", value),
  forget: () => sessionStorage.removeItem("jurybox-key"),
};

/** Strings among the children become text, never markup. */
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

async function send(url, options = {}) {
  const headers = { ...options.headers };
  if (key.get()) headers.Authorization = `Bearer ${key.get()}`;
  try {
    return await fetch(url, { ...options, headers });
  } catch (error) {
    if (error.name === "AbortError") throw error;
    throw new Error("The server cannot be reached, or the file has changed since it was chosen.");
  }
}

/** The response, or an error that carries the server's own sentence. */
export async function call(url, options) {
  const response = await send(url, options);
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  if (response.status === 401) problem.detail = "The key no longer works. Reload to give another.";
  const message = problem.detail ?? `The server answered with status ${response.status}.`;
  throw Object.assign(new Error(message), { code: problem.code });
}

export async function json(url, options) {
  // A label may be an integer too long for a JavaScript number.
  const exact = (_, value, read) =>
    Number.isInteger(value) && !Number.isSafeInteger(value) && /^-?\d+$/.test(read?.source)
      ? read.source
      : value;
  return JSON.parse(await (await call(url, options)).text(), exact);
}

/** A page of this site, fetched with the key. */
export async function page(url) {
  const response = await send(url, { headers: { Accept: "text/html" } });
  const parsed = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!$("main", parsed)) throw new Error(`The server answered with status ${response.status}.`);
  return parsed;
}

/** Do the work, and if it fails say why in the place's own error line. */
export async function reporting(place, work) {
  const line = $(".error", place);
  line.textContent = "";
  try {
    await work();
  } catch (error) {
    if (error.name !== "AbortError") line.textContent = error.message;
  }
}

export function onSubmit(form, work) {
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (form.ariaBusy) return; // a disabled button would lose the keyboard's focus
    form.ariaBusy = "true";
    $(".answer", form)?.replaceChildren();
    await reporting(form, work);
    form.ariaBusy = null;
  });
}

/** A form's fields without the empty ones, which are left to the server's defaults. */
export function filled(form) {
  const data = new FormData();
  for (const [name, value] of new FormData(form)) if (value !== "") data.append(name, value);
  return data;
}

/** The columns of the form's file, or null if it has none. An earlier call is abandoned. */
export async function columnsOf(form) {
  const [file] = form.elements.file.files;
  form.reading?.abort();
  if (!file) return null;
  const given = $$("[data-reading]", form).filter((field) => field.value);
  const query = new URLSearchParams(given.map((field) => [field.name, field.value]));
  const { signal } = (form.reading = new AbortController());
  return (await json(`/columns?${query}`, { method: "POST", body: file, signal })).columns;
}

/** An <img> cannot send the key, so the plot is fetched for it. */
export function showPlot(figure, url) {
  figure.wanted = url;
  figure.ariaBusy = "true";
  return reporting(figure, async () => {
    try {
      const blob = await (await call(url)).blob();
      if (figure.wanted !== url) return;
      const image = $("img", figure);
      URL.revokeObjectURL(image.src);
      Object.assign(image, { src: URL.createObjectURL(blob), hidden: false });
      $("a[download]", figure)?.setAttribute("href", image.src);
    } finally {
      if (figure.wanted === url) figure.ariaBusy = null;
    }
  });
}

export function percent(share) {
  if (share > 0 && share < 0.001) return "< 0.1%";
  return share < 1 && share > 0.999 ? "> 99.9%" : `${(100 * share).toFixed(1)}%`;
}
