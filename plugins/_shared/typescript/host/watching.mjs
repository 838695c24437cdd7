// Tells a listener of each path that code is about to use. It must run before node:fs is imported,
// because named imports keep the functions that they first saw.
const [fs, processes, paths, urls] = ["fs", "child_process", "path", "url"].map((name) =>
  process.getBuiltinModule(`node:${name}`),
);
const { Bun, Deno } = globalThis;
let listener, top;

/** Tell `hear(use, path)` from now on, or nobody. Only folders under `folder` are searched. */
export function watch(hear, folder) {
  [listener, top] = [hear, folder];
}

function tell(use, place) {
  if (place instanceof URL && place.protocol === "file:") place = urls.fileURLToPath(place);
  if (typeof place !== "string" || !place || /\0|node_modules/.test(place)) return;
  listener(use, paths.resolve(place));
}

/** Looks at all that a search of this depth could find. */
function search(folder, depth) {
  if (!paths.resolve(folder).startsWith(top) || !fs.existsSync(folder)) return;
  for (const name of fs.statSync(folder).isDirectory() ? fs.readdirSync(folder) : []) {
    if (/^\.|^node_modules$/.test(name)) continue;
    if (depth > 1) search(paths.join(folder, name), depth - 1);
    else tell("look", paths.join(folder, name));
  }
}

function glob(patterns, options) {
  for (const pattern of [patterns].flat().map(String)) {
    const parts = pattern.split("/");
    const open = parts.findIndex((part, at) => /[*?[{]/.test(part) || at === parts.length - 1);
    const home = typeof options === "string" ? options : String(options?.cwd ?? ".");
    const depth = pattern.includes("**") ? Infinity : parts.length - open;
    search(paths.resolve(home, parts.slice(0, open).join("/")), depth);
  }
}

function list(folder, options) {
  tell("list", folder);
  if (options?.recursive) search(String(folder), Infinity);
}

function run(...values) {
  const options = values.filter((each) => each?.constructor === Object);
  const words = [values, options.map((each) => each.cmd ?? each.args)].flat(2);
  const home = paths.resolve(String(options.at(-1)?.cwd ?? "."));
  listener("run", home, words.filter((each) => typeof each === "string"));
}

function before(owners, names, prepare) {
  for (const owner of owners.filter(Boolean)) {
    for (const name of names.split(" ").flatMap((each) => [each, `${each}Sync`])) {
      if (typeof owner[name] !== "function") continue;
      const preparing = (go) => (original, ...rest) => {
        const values = go === Reflect.apply ? rest[1] : rest[0];
        if (listener) prepare(...values);
        return go(original, ...rest);
      };
      const traps = { apply: preparing(Reflect.apply), construct: preparing(Reflect.construct) };
      owner[name] = new Proxy(owner[name], traps);
    }
  }
}

const using = (use) => (place) => tell(use, place);
const all = [fs, fs.promises, Deno];
before(all, "exists access stat lstat realpath realPath", using("look"));
before([...all, Bun], "readFile readTextFile createReadStream open copyFile file", using("read"));
before([...all, Bun], "writeFile writeTextFile createWriteStream mkdir", using("create"));
before(all, "appendFile unlink rm remove rename truncate", using("change"));
before(all, "readdir readDir opendir", list);
before(all, "cp", (folder) => search(String(folder), Infinity));
before(all, "glob", glob);
before([processes, Bun, Deno], "exec execFile spawn Command", run);
if (Bun) {
  Bun.Glob = class extends Bun.Glob {
    constructor(pattern) {
      super(pattern);
      for (const name of ["scan", "scanSync"]) {
        const scan = this[name].bind(this);
        this[name] = (...values) => (listener && glob(pattern, values[0]), scan(...values));
      }
    }
  };
}
process.getBuiltinModule("node:module").syncBuiltinESMExports?.();
