// Imports a user's file the same way on Bun and on Deno.
import { readFileSync, statSync } from "node:fs";
import * as nodeModule from "node:module";
import { sep } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

const { createRequire, registerHooks } = nodeModule; // Bun may not have the second.
const { cache } = createRequire(import.meta.url);
let generation = 0;
let renewed;
let missing;

const isRenewed = (path) =>
  renewed && path.startsWith(renewed + sep) && !path.includes(`${sep}node_modules${sep}`);

/** With `folder`, the modules below it are evaluated anew. Packages stay loaded. */
export async function load(file, folder) {
  renewed = folder;
  generation += 1;
  // On Bun this cache holds every module. On Deno it holds only CommonJS ones: see `resolve`.
  for (const path of Object.keys(cache).filter(isRenewed)) delete cache[path];
  missing = undefined;
  try {
    return await import(pathToFileURL(file).href);
  } catch (error) {
    throw missing && error?.message?.includes(missing.message) ? missing : error;
  }
}

function resolve(specifier, context, next) {
  const found = next(specifier, context);
  if (!found.url.startsWith("file:") || context.conditions.includes("require")) return found;
  let path = fileURLToPath(found.url);
  if (!statSync(path, { throwIfNoEntry: false })?.isFile()) path = asRequired(specifier, context);
  return { ...found, url: pathToFileURL(path) + (isRenewed(path) ? `?${generation}` : "") };
}

/** Bun imports whatever `require` would find, such as "lodash/get". */
function asRequired(specifier, { parentURL }) {
  try {
    return createRequire(fileURLToPath(parentURL)).resolve(specifier);
  } catch (error) {
    // These are the fields of Bun's error. Deno passes on only the message, so `load` keeps it.
    missing = Object.assign(error, { specifier, referrer: parentURL });
    throw missing;
  }
}

/** Bun imports JSON and text with no `with { type }`, and existing benchmarks rely on that. */
function loadData(url, context, next) {
  const kind = url.startsWith("file:") && /\.(json|txt)(\?\d+)?$/.exec(url)?.[1];
  if (context.conditions.includes("require")) {
    // Once there is a hook, Deno would take a required JSON file for JavaScript.
    return { ...next(url, context), ...(kind === "json" && { format: kind }) };
  }
  if (!kind || context.importAttributes?.type) return next(url, context);
  const text = readFileSync(fileURLToPath(url), "utf8").replace(/^\uFEFF/, "");
  const value = kind === "json" ? JSON.parse(text) : text;
  const names = value?.constructor === Object ? Object.keys(value) : [];
  const named = names
    .filter((name) => name !== "default" && /^[a-z_$][\w$]*$/i.test(name))
    .map((name) => `const _${name} = value.${name}; export { _${name} as ${name} };`);
  const source = `const value = JSON.parse(${JSON.stringify(JSON.stringify(value))});
    export default value; ${named.join("")}`;
  return { format: "module", source, shortCircuit: true };
}

/** Bun's names for a module's place. They join the first line, so that line numbers hold. */
function loadWithPlace(url, context, next) {
  const loaded = loadData(url, context, next);
  const isCode = /\.m?[jt]s(\?\d+)?$/.test(url);
  if (!isCode || !/\bimport\.meta\.(dir|path)\b/.test(loaded.source)) return loaded;
  const place = "import.meta.dir = import.meta.dirname; import.meta.path = import.meta.filename;";
  return { ...loaded, source: place + `${loaded.source}`.replace(/^#!.*/, "") };
}

if (globalThis.Deno) registerHooks({ resolve, load: loadWithPlace });
