// Starts the watch on files, and only then loads all that imports node:fs.
import "./watching.mjs";

await import("./tasks.mjs");
