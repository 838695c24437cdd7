// One judgment, kept apart from the others that this process runs.
import { existsSync, symlinkSync } from "node:fs";
import { dirname } from "node:path";
import process from "node:process";
import { ask } from "./channel.mjs";
import { judgeContext } from "./context.mjs";
import { load } from "./modules.mjs";
import { Refusal, requireJson } from "./results.mjs";
import { watch } from "./watching.mjs";

const cancellations = [];
for (const [set, clear] of [["setTimeout", clearTimeout], ["setInterval", clearInterval]]) {
  globalThis[set] = new Proxy(globalThis[set], {
    apply(original, self, values) {
      const timer = Reflect.apply(original, self, values);
      cancellations.push(() => clear(timer));
      return timer;
    },
  });
}

export async function judge({ file, folder, links, context }) {
  // On Windows a junction needs no privilege, as a symbolic link would.
  for (const [path, target] of links) if (!existsSync(path)) symlinkSync(target, path, "junction");
  process.chdir(dirname(file));
  let running = true;
  // A question that comes late must not be answered from another judgment's recording.
  const askWhileRunning = (...values) => (running ? ask(...values) : new Promise(() => {}));
  watch((...use) => ask("file", ...use), folder);
  try {
    const { default: run } = await load(file, folder);
    if (typeof run !== "function") {
      throw new Refusal("The default export must be a function of the context.");
    }
    const result = await run(judgeContext(context, askWhileRunning));
    requireJson(result, "The result");
    return result;
  } finally {
    // A rejection that nobody handled surfaces here, while it is still this judgment's.
    await new Promise(setImmediate);
    running = false;
    watch();
    for (const cancel of cancellations.splice(0)) cancel();
  }
}
