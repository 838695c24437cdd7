// The keys of the labelling page. viewer.js, which is loaded first, has j, k, p and n.
"use strict";

let saving = false;
let sending = Promise.resolve();

function say(form, text) {
  Object.assign(one("[role=alert]", form), { textContent: text, hidden: !text });
}

/** Stores a score with the form's note, after whatever is on its way. Tells whether it was stored. */
function send(form, value) {
  const body = new URLSearchParams(new FormData(form));
  return (sending = sending.then(async () => {
    body.set("value", value ?? form.dataset.given);
    // A note is also sent as the reader leaves for another page.
    const answer = await fetch("/label", { method: "POST", body, keepalive: !value }).catch(() => null);
    const said = answer ? await answer.text() : "The viewer has stopped. Nothing was saved.";
    say(form, answer?.ok ? "" : new DOMParser().parseFromString(said, "text/html").body.textContent);
    if (!answer?.ok) return false;
    form.dataset.given = body.get("value");
    form.elements.note.defaultValue = body.get("note").trim() || form.elements.note.defaultValue;
    return true;
  }));
}

async function save(form, value) {
  // A key pressed meanwhile would land on a criterion that the reader has not yet seen.
  if (saving) return;
  saving = true;
  if (await send(form, value)) {
    Object.assign(one("output", form), { value, hidden: false });
    form.elements.value.value = "";
    delete form.dataset.lacking;
    const next = one("[data-lacking]");
    if (!next) return location.assign(one("#scores").dataset.next);
    next.focus();
  }
  saving = false;
}

/** Adds the note to the score that has been given. */
async function saveNote(form) {
  const { note } = form.elements;
  if (!note.value.trim()) {
    note.value = note.defaultValue;
    if (note.value) say(form, "A note can be replaced, but not removed.");
  } else if (await send(form)) {
    // A further line would move the button that the reader may be about to press.
    form.elements.save.textContent = "Saved";
  }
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
    if (!leaves) return;
    event.preventDefault();
    form.focus();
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
  const form = event.target;
  const value = form.elements.value.value.trim();
  if (value) save(form, value);
  else if (form.dataset.given) saveNote(form);
  else say(form, "Give a score first. A note is saved with it.");
});

document.addEventListener("change", ({ target }) => {
  if (target.name === "note" && target.form.dataset.given) saveNote(target.form);
});

document.addEventListener("input", ({ target }) => (target.form.elements.save.textContent = "Save"));

window.addEventListener("pageshow", () => (saving = false));

if (one("#scores")) {
  // Back then returns to this recording, and not to whichever is next.
  history.replaceState(null, "", one("#scores").dataset.here);
  (one("[data-lacking]") ?? chosen()).focus({ preventScroll: true });
}
