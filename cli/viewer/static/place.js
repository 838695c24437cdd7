// Keeps the reader's place: the address, the menus that show it, and what must stay in view.
// viewer.js, which is loaded first, has `one` and `all`.
"use strict";

const PAUSE_MS = 400;

/** Writes into the address what the server chose for want of it, such as the benchmark run. */
function completeAddress() {
  const address = one("#page")?.dataset.address;
  if (address) history.replaceState(history.state, "", address + location.hash);
}

// Every form that mirrors the address has autocomplete=off, so Back restores no later choice into it.
// A page that the browser kept whole still holds the choices that led away from it.
window.addEventListener("pageshow", ({ persisted }) => {
  if (persisted) for (const form of all("form[autocomplete=off]")) form.reset();
});

// Compare. Arrow keys pass through models, so it waits for a pause.

let comparing;

function comparePair(changed) {
  const other = all("select", changed.form).find((each) => each !== changed);
  if (other.value === changed.value) {
    const shown = all("option[selected]", changed.form).map((each) => each.value);
    other.value = shown.find((model) => model !== changed.value) ?? other.value;
  }
  changed.form.requestSubmit();
}

document.addEventListener("change", ({ target }) => {
  if (!target.closest("#pair")) return;
  clearTimeout(comparing);
  comparing = setTimeout(comparePair, PAUSE_MS, target);
});

// What stays in view.

/** CSS would stick a heading to the box that scrolls its table sideways, not to the window. */
function pinHeadings() {
  for (const head of all(".matrix > thead")) {
    const table = head.parentElement.getBoundingClientRect();
    head.style.translate = `0 ${Math.max(0, Math.min(-table.top, table.height - head.offsetHeight))}px`;
  }
}

function showChosen(strip) {
  const chosen = strip.children[strip.dataset.newest] ?? one("[aria-current]", strip);
  if (!chosen) return;
  const [inner, outer] = [chosen.getBoundingClientRect(), strip.getBoundingClientRect()];
  strip.scrollBy(
    inner.left - outer.left - Math.max(0, outer.width - inner.width) / 2,
    Math.max(0, inner.bottom - outer.bottom),
  );
}

/** The browser looks for the address's anchor only once, before a slow part of the page has come. */
function showLateAnchor() {
  const anchor = isAnchorLate && document.getElementById(location.hash.slice(1));
  if (!anchor) return;
  isAnchorLate = false;
  anchor.scrollIntoView();
}

let isAnchorLate = location.hash && !document.getElementById(location.hash.slice(1));
document.addEventListener("htmx:finally:swap", showLateAnchor);

for (const name of ["scroll", "resize"]) window.addEventListener(name, pinHeadings, { passive: true });
document.addEventListener("htmx:finally:swap", pinHeadings);
document.addEventListener("redrawn", completeAddress);

document.addEventListener("click", ({ target }) => {
  if (target.matches("[data-back]")) history.back();
});

for (const button of all("[data-back]")) button.hidden = history.length < 2;
all(".filters .chips").forEach(showChosen);
completeAddress();
