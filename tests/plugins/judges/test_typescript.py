import os
import subprocess
import sys

import pytest

from support.docs import follow
from support.runtimes import path_without_bun, runtime  # noqa: F401

FAULTS = """\
import { explode, seen } from "./lib/helper";
export const criteria = { fine: {} };

export default async ({ response: { text }, native, workspace }) => {
  console.log("judging", text);
  if (text === "crash") process.exit(3);
  while (text === "loop");
  if (text === "throw") null.x;
  if (text === "helper") explode();
  if (text === "stray") Promise.reject(new Error("nobody waits"));
  if (text === "timer") setTimeout(explode, 300);
  if (text === "late") (await import("node:timers/promises")).setTimeout(300).then(explode);
  if (text.startsWith("slow")) await new Promise((done) => setTimeout(done, 350));
  if (text === "raw") (await import("node:fs")).writeSync(1, '{"value": 1}');
  if (text === "sdk") await native.sdk();
  if (text === "file") await workspace.text("a.txt");
  const odd = { range: 1.5, nan: NaN, absent: undefined, date: new Date() };
  return { scores: { fine: text in odd ? odd[text] : seen.push(text) === 1 } };
};
"""
HELPER = """export const seen: string[] = [];
export function explode(): never {
  throw new RangeError("too far");
}
"""


def judged(bench, answer="x", **more):
    run = bench.record(answer, **more)
    bench.results.rejudge()
    return bench.results.show(run.id).judgments[-1]


@pytest.mark.usefixtures("runtime")
def test_a_fault_affects_one_judgment_only(bench):
    settings = "concurrency = 1\n[judge]\ntimeout_s = 4"
    bench.write({"judge.ts": FAULTS, "lib/helper.ts": HELPER, "benchmark.toml": settings})
    answers = ["ok", "crash", "ok2", "loop", "throw", "helper", "stray", "timer", "slow", "raw"]
    answers += ["late", "slow2", "sdk", "file", "range", "nan", "absent", "date", "ok3"]
    runs = {answer: bench.record(answer) for answer in answers}
    bench.results.rejudge()
    found = {answer: bench.results.show(run.id).judgments[0] for answer, run in runs.items()}
    # A score of 1 also shows that the helper's state was fresh.
    scores = {a: each.scores["fine"].value for a, each in found.items() if each.scores}
    assert scores == dict.fromkeys(["ok", "ok2", "timer", "slow", "raw", "late", "slow2", "ok3"], 1)
    assert all(each.log.startswith(f"judging {answer}\n") for answer, each in found.items())
    assert (found["ok3"].log, found["raw"].log) == ("judging ok3\n", 'judging raw\n{"value": 1}')
    assert found["loop"].state == "timed_out"
    assert found["helper"].error == "judge.ts:9: RangeError: too far (at lib/helper.ts:3)"
    for answer, start in {
        "crash": "judge.ts: Its process exited with code 3",
        "throw": "judge.ts:8: TypeError: ",
        "stray": "judge.ts:10: Error: nobody waits",
        "sdk": "judge.ts:15: Error: native.sdk() needs OpenCode's own SDK",
        "file": "judge.ts:16: Error: workspace.text: This recording has no 'final' workspace",
        "range": "judge.ts:18: The score of 'fine' is 1.5",
        "nan": "judge.ts:18: 'fine' is NaN, which is not JSON",
        "absent": "judge.ts:18: 'fine' is undefined",
        "date": "judge.ts:18: 'fine' is a Date",
    }.items():
        assert found[answer].error.startswith(start)


@pytest.mark.usefixtures("runtime")
def test_the_context(bench):
    code = """export default async ({ prompt, response, data, run, metrics, recording }) => ({
      scores: { cited: { value: 1, reason: "See.", evidence: [
        { kind: "metric", id: "tools.byName.run_SQL.errorRate" },
        { kind: "tool", id: recording.tools()[0].id, quote: "rows" },
        { kind: "response", quote: "ne", offset: response.text.indexOf("ne") },
      ] } },
      text: [prompt, response.text.slice(0, 10), response.text.length, data.target],
      run: [run.input.evalId, run.input.model, run.input.repetition, run.state, run.slotId],
      metrics: [metrics.version, metrics.cost.reportedUSD, metrics.tools.byName.run_SQL.errorRate],
      tools: recording.tools({ name: "run_SQL" }).map((c) => [c.status, c.input, c.content]),
      none: [recording.tools({ name: "other" }), recording.events(undefined)],
      messages: (await recording.messages()).map(({ message }) =>
        [message.type, message.content?.map((part) => part.type) ?? message.text]),
    });"""
    call = {"id": "c", "function": {"name": "run_SQL", "arguments": '{"a_b": 1}'}}
    start = "😀Done\ud800\0\u2028 "
    messages = [
        {"role": "user", "content": "Go"},
        {"role": "assistant", "content": "<think>hm</think>Look", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": "rows"},
        {"role": "assistant", "content": start + "é" * 300_000},
    ]
    run = bench.write({"judge.ts": code}).results.record(
        eval="e", model="m/x", messages=messages, data={"Target": 4}
    )
    bench.results.rejudge()
    (judgment,) = bench.results.show(run.id).judgments
    assert judgment.error is None
    assert judgment.output == {
        "text": ["Go", start, 300_010, 4],
        "run": ["e", "m/x", 1, "completed", "e:m/x:1"],
        "metrics": [1, 0, 0],
        "tools": [["succeeded", {"a_b": 1}, "rows"]],
        "none": [[], []],
        "messages": [
            ["user", "Go"],
            ["assistant", ["reasoning", "text", "tool"]],
            ["assistant", ["text"]],
        ],
    }
    metric, _, response = judgment.scores["cited"].evidence
    assert (metric.id, response.span) == ("tools.by_name.run_SQL.error_rate", [3, 5])


def test_a_quote_may_come_from_a_tool_calls_json(bench):
    code = """export default ({ response, recording }) => ({ scores: { a: { value: 1, reason: "See.",
      evidence: [{ kind: "tool", id: recording.tools()[0].id, quote: response.text }] } } });"""
    bench.write({"judge.ts": code})
    work = [
        {"role": "user", "content": "Go"},
        {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "sql"}}]},
        {"role": "tool", "tool_call_id": "c", "content": "two\nrows"},
    ]
    runs = [
        bench.results.record(
            eval="e", model="m/x", messages=[*work, {"role": "assistant", "content": quote}]
        )
        for quote in ("two\\nrows", '"status": "succeeded"', '"status": "failed"')
    ]
    bench.results.rejudge()
    escaped, syntax, untrue = (bench.results.show(run.id).judgments[0] for run in runs)
    assert [each.scores["a"].evidence[0].quote for each in (escaped, syntax)] == ["two\nrows", None]
    assert "does not occur in tool" in untrue.error


@pytest.mark.usefixtures("runtime")
def test_each_judge_has_its_own_files_and_all_share_a_process(bench):
    code = """import { value } from "./helper.js";
    export default () => ({ scores: { a: value() }, pid: process.pid });"""
    helper = """import { readFileSync } from "node:fs";
    export const value = () => Number(readFileSync("value.txt", "utf8"));"""
    bench.write({"benchmark.toml": "concurrency = 1"})
    runs = []
    for name, value in (("one", "1"), ("half é", "0.5")):
        files = {"judge.ts": code, "helper.ts": helper, "value.txt": value}
        bench.write({f"evals/{name}/{file}": text for file, text in files.items()})
        runs.append(bench.record("x", eval=name))
    assert bench.results.rejudge().models[0].percentage == 75
    assert len({bench.results.show(run.id).judgments[0].output["pid"] for run in runs}) == 1
    bench.edit("evals/one/helper.ts", "export", "// A comment.\nexport")
    bench.write({"evals/half é/value.txt": "0"})
    assert [item.eval for item in bench.results.plan().work] == ["half é"]
    bench.edit("evals/one/helper.ts", '"value.txt"', '["absent", "txt"].join(".")')
    (failed,) = [item for item in bench.results.rejudge().work if item.action == "failed"]
    assert "(at evals/one/helper.ts:3)" in failed.reason


@pytest.mark.usefixtures("runtime")
def test_it_sees_and_follows_the_files_that_it_works_out(bench):
    ways = {
        "exists": "existsSync(`../../${name}`) && readFileSync(`../../${name}`, 'utf8')",
        "listed": "readdirSync(folder).length && await readFile(`${folder}/a/b.txt`, 'utf8')",
        "glob": "globSync(`${folder}/**/*.txt`).map((each) => readFileSync(each, 'utf8'))",
        "program": "execFileSync('cat', [`../../${name}`])",
        "absolute": f"readFileSync({str(bench.root)!r} + `/${{name}}`, 'utf8')",
    }
    for way, expression in ways.items():
        code = f"""import {{ existsSync, globSync, readdirSync, readFileSync }} from "node:fs";
        import {{ readFile }} from "node:fs/promises";
        import {{ execFileSync }} from "node:child_process";
        export default async ({{ response: {{ text: name }} }}) => {{
          const folder = `../../${{name.slice(0, 4)}}`;
          return {{ scores: {{ ok: String({expression}) === "yes" }} }};
        }};"""
        bench.write({f"evals/{way}/judge.ts": code}).record("gold/a/b.txt", eval=way)
    for text, expected in [("yes", 100), ("no", 0)]:
        report = bench.write({"gold/a/b.txt": text}).results.rejudge()
        assert (report.ok, bench.percentages()) == (True, {"my/agent": expected})
    assert bench.write({"unread.txt": ""}).results.plan().work == []


@pytest.mark.usefixtures("runtime")
@pytest.mark.parametrize("home", ["node_modules/@our/marks", "../marks"])
def test_an_upgraded_or_edited_package_rejudges(bench, home):
    judge = 'import a from "@our/marks";\nexport default () => ({ scores: { a } });'
    package = {
        "package.json": '{"version": "1.0.0", "type": "module"}',
        "index.js": "export default 0;",
    }
    bench.write({f"{home}/{name}": text for name, text in package.items()} | {"judge.ts": judge})
    link = bench.root / "node_modules/@our/marks"
    if not link.exists():
        link.parent.mkdir(parents=True)
        link.symlink_to(bench.root / home)
    bench.record("x")
    assert bench.results.rejudge().models[0].percentage == 0
    bench.write({f"{home}/index.js": "export default 1;"})
    if not link.is_symlink():
        bench.edit(f"{home}/package.json", "1.0.0", "1.0.1")
    assert bench.results.rejudge().models[0].percentage == 100


@pytest.mark.usefixtures("runtime")
def test_packages_come_from_node_modules_in_and_above_the_benchmark(bench):
    modern = '{"name": "modern", "type": "module", "exports": {"import": "./main.js"}}'
    bench.write(
        {
            "node_modules/modern/package.json": modern,
            "node_modules/modern/main.js": "export const half = (n) => n / 2;",
            "../node_modules/classic/package.json": '{"name": "classic"}',
            "../node_modules/classic/index.js": "module.exports = require('./one.json');",
            "../node_modules/classic/one.json": "1",
            "evals/task/judge.ts": 'import { half } from "modern";\nimport one from "classic/index";\n'
            "export default () => ({ scores: { a: half(one) } });",
        }
    )
    judgment = judged(bench)
    assert judgment.error is None, judgment.log
    assert judgment.scores["a"].value == 0.5
    bench.edit("evals/task/judge.ts", "classic/index", "absent")
    bench.record("y")
    failed = {item.reason for item in bench.results.rejudge().work}
    assert len(failed) == 1
    assert "evals/task/judge.ts:2: The import 'absent' cannot be found." in failed.pop()


def test_with_no_runtime_the_run_stops_and_no_failure_is_recorded(bench, tmp_path):
    (tmp_path / "deno.py").write_text("raise ImportError")
    run = bench.write({"judge.ts": "export default () => ({});"}).record("x")
    process = bench.start(
        "rejudge", env=os.environ | {"PATH": path_without_bun(), "PYTHONPATH": str(tmp_path)}
    )
    errors = process.communicate()[1]
    assert process.returncode and "judge.ts: TypeScript needs a runtime" in errors
    assert bench.results.show(run.id).judgments == []


def test_a_benchmark_with_no_typescript_loads_none_of_this(bench):
    bench.write({"judge.py": "def judge(ctx):\n    return {}"}).record("x")
    code = "import openeval, sys; openeval.open('.').plan(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=bench.root, text=True)
    assert {name for name in loaded.split() if "typescript" in name or name == "deno"} == {
        "openeval.plugins.judges.typescript",
        "openeval.plugins.judges.typescript.judge",
        "openeval.plugins.loaders.typescript",
    }


def test_the_manual(tmp_path):
    assert "100.0%" in follow("docs/typescript.md", tmp_path)
