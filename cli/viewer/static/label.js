// The keys of the labelling page. viewer.js, which is loaded first, has j, k, p and n.
"use strict";

let saving = false;

async function save(form, value) {
  // A key pressed meanwhile would land on a criterion that the reader has not yet seen.
  if (saving || !value) return;
  saving = true;
  const body = new URLSearchParams(new FormData(form));
  body.set("value", value);
  const answer = await fetch("/label", { method: "POST", body }).catch(() => null);
  const alert = one("[role=alert]", form);
  alert.hidden = Boolean(answer?.ok);
  if (answer?.ok) {
    Object.assign(one("output", form), { value, hidden: false });
    delete form.dataset.lacking;
    const next = one("[data-lacking]");
    if (!next) return location.assign(one("#scores").dataset.next);
    next.focus();
  } else {
    const said = answer ? await answer.text() : "The viewer has stopped. Nothing was saved.";
    alert.textContent = new DOMParser().parseFromString(said, "text/html").body.textContent;
  }
  saving = false;
}

const LABEL_KEYS = {
  1: (form) => save(form, "1"),
  0: (form) => save(form, "0"),
  x: (form) => one("button[value='n/a']", form)?.click(),
  o: (form) => form.elements.value.focus(),
  m: (form) => form.elements.note.focus(),
};

document.addEventListener("keydown", (event) => {
  const form = document.activeElement.closest(".labelling") ?? one("[data-lacking]") ?? chosen();
  if (event.target.matches("input")) {
    const leaves = event.key === "Escape" || (event.key === "Enter" && !form.elements.value.value);
    if (leaves) form.focus();
  } else if (form && Object.hasOwn(LABEL_KEYS, event.key)) {
    if (event.repeat || event.metaKey || event.ctrlKey || event.altKey) return;
    event.preventDefault();
    LABEL_KEYS[event.key](form);
  }
});

document.addEventListener("click", ({ target }) => {
  const button = target.closest(".labelling button[value]");
  if (button) save(button.form, button.value);
});

document.addEventListener("submit", (event) => {
  event.preventDefault();
  save(event.target, event.target.elements.value.value.trim());
});

window.addEventListener("pageshow", () => (saving = false));

if (one("#scores")) {
  // Back then returns to this recording, and not to whichever is next.
  history.replaceState(null, "", one("#scores").dataset.here);
  (one("[data-lacking]") ?? chosen()).focus({ preventScroll: true });
}
