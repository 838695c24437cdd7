// Turns what a user's code returns or throws into plain JSON.
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

const FRAME = /(?:\(|at (?:async )?)((?:file:\/\/|\/|[A-Za-z]:\\).*?)(?:\?\d+)?:(\d+)(?::\d+)?\)?$/gm;

/** A mistake in what a file exports or returns. No stack would help with it. */
export class Refusal extends Error {}

function isPlain(value) {
  return Array.isArray(value) || [Object.prototype, null].includes(Object.getPrototypeOf(value));
}

/** Refuses what JSON.stringify would drop or alter. With `optional`, a key may be undefined. */
export function requireJson(value, where, optional = false, parents = []) {
  if (value === null || ["string", "boolean"].includes(typeof value) || Number.isFinite(value)) return;
  if (typeof value !== "object" || !isPlain(value)) {
    const isNamed = value === undefined || typeof value === "number";
    throw new Refusal(
      `${where} is ${isNamed ? value : `a ${value.constructor?.name}`}, which is not JSON. ` +
        "Use booleans, finite numbers, text, null, arrays and plain objects.",
    );
  }
  if (parents.includes(value)) throw new Refusal(`${where} holds itself.`);
  if (parents.length > 100) throw new Refusal(`${where} nests deeper than 100 levels.`);
  const path = [...parents, value];
  if (Array.isArray(value)) {
    for (const each of value) requireJson(each, `An item of ${where}`, optional, path);
    return;
  }
  for (const [key, each] of Object.entries(value)) {
    if (!(optional && each === undefined)) requireJson(each, `'${key}'`, optional, path);
  }
}

/** The message, and each file and line that the error passed through, innermost first. */
export function describe(thrown) {
  // Bun reports all of a file's syntax errors in one AggregateError.
  const error = thrown?.errors?.[0]?.position ? thrown.errors[0] : thrown;
  if (error instanceof Refusal) return { error: error.message, frames: [] };
  if (typeof error?.message !== "string") {
    return { error: `It threw ${JSON.stringify(error) ?? String(error)}.`, frames: [] };
  }
  if (error.specifier && error.referrer) return unresolvedImport(error);
  const places = [...`${error.message}\n${error.stack}`.matchAll(FRAME)];
  const frames = places.map(([, file, line]) => [asPath(file), Number(line)]);
  if (error.position?.file) frames.unshift([error.position.file, error.position.line]);
  // Deno follows a syntax error with an excerpt and its place.
  const message = error.message.replace(/\s*(\n\s+\||\sat file:)[^]*$/, "");
  if (message === "Bun is not defined") {
    return { error: "This code needs Bun, and it ran on Deno. Put `bun` on PATH.", frames };
  }
  const name = error.name === "BuildMessage" ? "SyntaxError" : error.name;
  return { error: message.startsWith("SyntaxError") ? message : `${name}: ${message}`, frames };
}

function unresolvedImport({ specifier, referrer }) {
  const file = asPath(referrer);
  const lines = readFileSync(file, "utf8").split("\n");
  const names = (line) => [..."\"'`"].some((quote) => line.includes(quote + specifier + quote));
  const fix = specifier.startsWith(".") ? "" : " A package must be in the benchmark's node_modules.";
  const error = `The import '${specifier}' cannot be found.${fix}`;
  return { error, frames: [[file, lines.findIndex(names) + 1]] };
}

/** In a stack, Deno prints a file's URL with nothing escaped. */
function asPath(place) {
  if (!place.startsWith("file:")) return place;
  return fileURLToPath(place.replace(/\?\d+$/, "").replace(/[#?]|%(?![\dA-F]{2})/g, encodeURIComponent));
}
