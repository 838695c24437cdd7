// Live updates, citations, the time slider and the keys. The server draws everything.
"use strict";

const POLL_MS = 1500;
const TYPING_MS = 1000;
const one = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

// Live updates. The server answers 204 while the log has not moved.

let typedAt = 0;
let isMenuBehind = false;

/** Whether redrawing now would take something from under the reader's hands. */
function busy() {
  const isTyping = Date.now() - typedAt < TYPING_MS;
  return isTyping || one(".review[open], .htmx-request") || !getSelection().isCollapsed;
}

async function refresh() {
  const page = one("#page");
  const url = location.href;
  const answer = await fetch(url, { headers: { "X-Seen": page.dataset.seen } }).catch(() => null);
  // A viewer that was started again has another token, and refuses this page.
  one("#offline").hidden = Boolean(answer) && answer.status !== 403;
  if (answer?.status !== 200) return;
  const text = await answer.text();
  if (url !== location.href || busy()) return;
  isMenuBehind ||= Boolean(one(".menu[open]"));
  await htmx.swap({ text, sourceElement: page, target: page, select: "#page", swap: "outerMorph" });
  // A new model shifts a menu's options under its choice.
  for (const option of all("#pair option[selected]")) option.selected = true;
  document.dispatchEvent(new Event("redrawn"));
}

async function poll() {
  try {
    if (!document.hidden && !busy()) await refresh();
  } finally {
    setTimeout(poll, POLL_MS);
  }
}

document.addEventListener("input", () => (typedAt = Date.now()));

// An open menu is left as it is while the page is redrawn, and catches up once it is closed.
document.addEventListener(
  "toggle",
  ({ target }) => {
    if (!isMenuBehind || !target.matches(".menu:not([open])")) return;
    isMenuBehind = false;
    one("#page").dataset.seen = "";
  },
  { capture: true },
);

document.addEventListener("htmx:error", ({ target, detail }) => {
  if (!detail.ctx || detail.ctx.response) return;
  one("#offline").hidden = false;
  const alert = target.closest(".review")?.querySelector("[role=alert]");
  if (alert) alert.textContent = "The viewer did not answer, so this may not be saved. Start it again.";
});

// Citations.

function showCitation() {
  (one(".cited mark") ?? one(".cited"))?.scrollIntoView({ block: "center" });
}

document.addEventListener("htmx:finally:request", (event) => {
  if (event.target.matches?.(".citation")) showCitation();
});

// History.

function travel(index) {
  const stop = one("#stops")?.options[index];
  if (!stop) return;
  const url = new URL(location);
  if (stop.value) url.searchParams.set("as_of", stop.value);
  else url.searchParams.delete("as_of");
  // Search may have no match after this offset at another point.
  url.searchParams.delete("after");
  location.assign(url);
}

/** The last stop is now, which shows the same as the stop before it. */
function step(by) {
  const slider = one("#stop");
  if (!slider) return;
  const last = Number(slider.max);
  const index = Math.min(Number(slider.value), last - 1) + by;
  travel(index === last - 1 ? last : index);
}

document.addEventListener("input", ({ target }) => {
  if (target.id === "stop") one("#stop-label").value = one("#stops").options[target.value].text;
});

document.addEventListener("change", ({ target }) => {
  if (target.id === "stop") {
    sessionStorage.setItem("sliding", "yes");
    travel(target.value);
  } else if (target.matches("[data-two-at-most]:checked")) {
    const others = all("[data-two-at-most]:checked").filter((box) => box !== target);
    for (const box of others.slice(1)) box.checked = false;
  }
});

document.addEventListener("submit", (event) => {
  const boxes = all("[data-two-at-most]", event.target);
  if (!boxes.length || boxes.filter((box) => box.checked).length === 2) return;
  event.preventDefault();
  boxes[0].setCustomValidity("Tick two judgments to see them side by side.");
  boxes[0].reportValidity();
  // The form would otherwise stay invalid after two are ticked.
  event.target.addEventListener("change", () => boxes[0].setCustomValidity(""), { once: true });
});

// Review.

const chosen = () => document.activeElement.closest("#scores .verdict") ?? one("#scores .verdict");

function choose(by) {
  const verdicts = all("#scores .verdict");
  const index = verdicts.indexOf(document.activeElement.closest(".verdict"));
  verdicts[index < 0 ? 0 : index + by]?.focus();
}

function nextCitation() {
  const citations = chosen() ? all(".citation", chosen()) : [];
  const index = citations.findIndex((each) => each.ariaCurrent);
  citations[(index + 1) % citations.length]?.click();
}

function review(value) {
  const panel = chosen()?.querySelector(".review");
  if (!panel) return;
  panel.open = true;
  const fields = one("form", panel).elements;
  fields.value.value = value;
  one("[role=alert]", panel).textContent = "";
  // In a form that was left open, a new reason replaces the old.
  fields.reason.select();
  (value ? fields.reason : fields.value).focus();
}

/** Empties an override's form, so that nothing that was cancelled is sent with the next. */
function discard(panel) {
  one("form", panel).reset();
  one("[role=alert]", panel).textContent = "";
}

document.addEventListener(
  "toggle",
  ({ target }) => target.matches(".review:not([open])") && discard(target),
  { capture: true },
);

function close(panel) {
  // The event comes too late for a key that opens the form again at once.
  if (panel.matches(".review")) discard(panel);
  if (panel.contains(document.activeElement)) (panel.closest(".verdict") ?? one("summary", panel)).focus();
  panel.open = false;
}

document.addEventListener("overridden", ({ target }) => {
  close(target.closest(".review"));
  typedAt = 0;
  setTimeout(refresh);
});

const KEYS = {
  "/": () => one("#search")?.focus(),
  "?": () => one("#options > summary")?.click(),
  "[": () => step(-1),
  "]": () => step(1),
  p: () => one("[data-key=p]")?.click(),
  n: () => one("[data-key=n]")?.click(),
  k: () => choose(-1),
  j: () => choose(1),
  c: nextCitation,
  o: () => review(""),
  0: () => review("0"),
  1: () => review("1"),
};

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") all(".menu[open], .review[open]").forEach(close);
  const typing = event.target.matches("input:not([type=checkbox], [type=range]), select");
  const shortcut = event.metaKey || (event.ctrlKey && !event.altKey);
  if (typing || shortcut || !Object.hasOwn(KEYS, event.key)) return;
  event.preventDefault();
  KEYS[event.key]();
});

for (const name of ["click", "input"]) {
  document.addEventListener(name, ({ target }) => {
    for (const menu of all(".menu[open]")) menu.open = menu.contains(target);
  });
}

// Only the browser knows the system's theme, which an exported image should have too.
for (const name of ["click", "auxclick", "contextmenu"]) {
  document.addEventListener(name, ({ target }) => {
    const link = target.closest("a[download]");
    if (link?.pathname !== "/image.png" || document.documentElement.dataset.theme) return;
    const url = new URL(link.href);
    url.searchParams.set("theme", matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
    link.href = url;
  });
}

if (sessionStorage.getItem("sliding") && one("#time")) {
  one("#time").open = true;
  one("#stop").focus();
}
sessionStorage.removeItem("sliding");
showCitation();
if (one("#page[data-seen]")) setTimeout(poll, POLL_MS);
