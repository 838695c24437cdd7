// OpenEval's JudgeContext. Every value comes from context.py.
import { Buffer } from "node:buffer";

const bytes = (base64) => new Uint8Array(Buffer.from(base64, "base64"));

/** A case's keys ignore letter case. */
function caseData(row) {
  const spelling = (key) =>
    (typeof key === "string" && !(key in row) &&
      Object.keys(row).find((name) => name.toLowerCase() === key.toLowerCase())) || key;
  return new Proxy(row, {
    get: (_, key) => row[spelling(key)],
    has: (_, key) => spelling(key) in row,
  });
}

async function openDatabase(path) {
  if (globalThis.Bun) {
    const { Database } = await import("bun:sqlite");
    return new Database(path, { readonly: true });
  }
  const { DatabaseSync } = await import("node:sqlite");
  const database = new DatabaseSync(path, { readOnly: true });
  return Object.assign(database, { query: database.prepare });
}

export function judgeContext(values, ask) {
  const now = (member) => (...given) => ask(member, ...given);
  const later = (member) => async (...given) => ask(member, ...given);
  const binary = (member) => async (...given) => bytes(await ask(member, ...given));
  const unavailable = (member) => async () => {
    throw new Error(
      `${member}() needs OpenCode's own SDK, which is not available here. ` +
        "Use recording.events(), .tools() or .messages().",
    );
  };
  return {
    ...values,
    data: caseData(values.data),
    recording: {
      ...values.recording,
      events: now("recording.events"),
      tools: now("recording.tools"),
      sessions: later("recording.sessions"),
      messages: later("recording.messages"),
      export: later("recording.export"),
    },
    workspace: {
      files: now("workspace.files"),
      read: binary("workspace.read"),
      text: later("workspace.text"),
      diff: later("workspace.diff"),
      materialize: later("workspace.materialize"),
    },
    verification: {
      run: later("verification.run"),
      read: binary("verification.read"),
      text: later("verification.text"),
    },
    native: {
      ...values.native,
      database: async () => openDatabase(await ask("native.database")),
      sdk: unavailable("native.sdk"),
      schema: unavailable("native.schema"),
    },
  };
}
