// Runs the tasks that runtime.py sends: a settings file to evaluate, or a recording to judge.
import process from "node:process";
import { receive, send } from "./channel.mjs";
import { judge } from "./judge.mjs";
import { load } from "./modules.mjs";
import { describe, Refusal, requireJson } from "./results.mjs";

async function settings({ file }) {
  const { default: value } = await load(file);
  if (typeof value !== "object" || value === null || Array.isArray(value)) {
    throw new Refusal("The file must default-export an object, as in `export default { … }`.");
  }
  requireJson(value, "The default export", true);
  return value;
}

// Both streams then reach one log, in the order of writing.
console.log = console.info = console.debug = console.error;

// After one of these, the task may still be running. The next one gets a new process.
for (const event of ["uncaughtException", "unhandledRejection"]) {
  process.on(event, (error) => {
    console.error(error);
    send({ ...describe(error), stray: true });
    process.exit(1);
  });
}

for (;;) {
  const task = receive();
  try {
    send({ value: await { settings, judge }[task.kind](task) });
  } catch (error) {
    if (task.kind === "judge" && !(error instanceof Refusal)) console.error(error);
    send(describe(error));
  }
}
