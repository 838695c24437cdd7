// JSON lines to and from runtime.py. They block, because parts of a judge's context are synchronous.
import { Buffer } from "node:buffer";
import { readSync, writeSync } from "node:fs";
import process from "node:process";

const MARK = process.argv.at(-1);
const chunk = Buffer.alloc(1 << 16);
const sleeper = new Int32Array(new SharedArrayBuffer(4));

/** Code that touches process.stdin or process.stdout may leave the pipe non-blocking. */
function blocking(transfer) {
  for (;;) {
    try {
      return transfer();
    } catch (error) {
      if (error.code !== "EAGAIN") throw error;
      Atomics.wait(sleeper, 0, 0, 1);
    }
  }
}

export function send(message) {
  const data = Buffer.from(`${MARK}${JSON.stringify(message)}\n`);
  for (let at = 0; at < data.length; ) at += blocking(() => writeSync(1, data, at));
}

/** The two sides take turns, so a line feed is always the last byte of a read. */
export function receive() {
  const parts = [];
  do {
    const size = blocking(() => readSync(0, chunk));
    if (size === 0) process.exit(0);
    parts.push(Buffer.from(chunk.subarray(0, size)));
  } while (parts.at(-1).at(-1) !== 10);
  return JSON.parse(Buffer.concat(parts).toString());
}

export function ask(member, ...values) {
  send({ ask: [member, ...values] });
  const answer = receive();
  if ("error" in answer) throw new Error(`${member}: ${answer.error}`);
  return answer.value;
}
