import json

import pytest

from support.needs import program
from support.openeval_stores import Sample, records
from support.runtimes import runtime  # noqa: F401

SLOT = "fix-report:acme/atlas-2#high:1"


@pytest.fixture
def sample(tmp_path):
    with Sample(tmp_path, 5).alone() as made:
        yield made


def migrate(sample):
    """Then switch the rubrics off, so that no model is needed."""
    sample.migrate()
    sample.edit("benchmark.ts", '"acme/arbiter-1"', "false")
    (sample.root / "evals/ask-dialect/judge.ts").write_text("export default () => ({});")


def judged(sample, body):
    """What `body` returns for one run of fix-report."""
    migrate(sample)
    sample.write({"evals/fix-report/judge.ts": f"export default async (ctx) => {{ {body} }};"})
    run = sample.slot(SLOT)["evalRunId"]
    sample.results.rejudge(run)
    judgment = sample.results.show(run).judgments[-1]
    assert judgment.error is None, judgment.log
    return judgment


@pytest.mark.usefixtures("runtime")
def test_a_forced_rejudge_gives_the_recorded_scores(sample):
    migrate(sample)
    sample.results.rejudge(force=True)
    selected = {slot["judgeRunId"] for slot in records(sample.current, "slots") if slot["active"]}
    recorded = [
        each
        for each in records(sample.current, "judge_runs")
        if each["id"] in selected and "code" in each
    ]
    assert len(recorded) == 10
    for old in recorded:
        new = sample.results.show(old["input"]["evalRunId"]).judgments[-1]
        output = old["code"]["output"]
        assert (new.judge, new.selected, new.id != old["id"]) == ("judge.ts", True, True)
        assert {name: score.value for name, score in new.scores.items()} == old["code"]["scores"]
        assert (new.output or {}) == {key: output[key] for key in output.keys() - {"scores"}}


@pytest.mark.usefixtures("runtime")
def test_a_migrated_run_shows_openevals_own_records(sample):
    body = """const { run, metrics, recording, workspace, native } = ctx;
    const fs = await import("node:fs");
    return {
      run, metrics, version: native.version,
      tools: recording.tools(), events: recording.events(),
      sessions: await recording.sessions(), root: await recording.export(),
      messages: await recording.messages(recording.sessionID),
      files: workspace.files("initial"), diff: await workspace.diff("report.py"),
      texts: [
        await workspace.text("report.py", undefined),
        new TextDecoder().decode(await workspace.read("report.py")),
        fs.readFileSync(`${await workspace.materialize()}/report.py`, "utf8"),
      ],
      rows: (await native.database()).query("SELECT * FROM stand_in").all().map((r) => ({ ...r })),
    };"""
    seen = judged(sample, body).output
    run_id = sample.slot(SLOT)["evalRunId"]
    run = next(each for each in records(sample.current, "eval_runs") if each["id"] == run_id)
    folder = sample.current / "eval-runs" / run_id
    manifest = json.loads((folder / "evidence/manifest.json").read_bytes())
    sessions = json.loads((folder / "session.json").read_bytes())
    events = (folder / "evidence/events.jsonl").read_bytes().splitlines()
    before = (sample.root / "evals/fix-report/workspace/report.py").read_text()
    after = (folder / "workspace/report.py").read_text()
    root = run["session"]["sessionId"]
    assert seen == {
        "run": run,
        "metrics": run["metrics"],
        "version": run["session"]["opencodeVersion"],
        "tools": manifest["tools"],
        "events": [json.loads(line) for line in events],
        "sessions": [each["info"] for each in sessions],
        "root": sessions[0],
        "messages": [{"sessionID": root, "message": each} for each in sessions[0]["messages"]],
        "files": manifest["initial"]["files"],
        "diff": {"initial": before, "final": after},
        "texts": [after] * 3,
        "rows": [{"session_id": root}],
    }


def test_messages_include_those_before_a_compaction(sample):
    run = sample.slot(SLOT)["evalRunId"]
    folder = sample.current / "eval-runs" / run
    sessions = json.loads((folder / "session.json").read_bytes())
    whole = sessions[0]["messages"]
    sessions[0]["messages"] = whole[2:]
    (folder / "session.json").write_text(json.dumps(sessions))
    seen = judged(sample, "return { all: await ctx.recording.messages(ctx.recording.sessionID) };")
    messages = [each["message"] for each in seen.output["all"]]
    assert [each["type"] for each in messages] == [each["type"] for each in whole]
    assert (messages[0]["text"], messages[2:]) == (whole[0]["text"], whole[2:])


def test_a_verification_gives_paths_and_can_be_cited(sample):
    program("bwrap")
    body = """const fs = await import("node:fs");
    const result = await ctx.verification.run({
      commands: [["sh", "/verification/check.sh"]], timeoutMs: 20_000,
      files: { "check.sh": "ls report.py | tee out.txt; exit 4" }, artifacts: ["out.txt", "absent"],
    });
    return {
      scores: { a: { value: 0, reason: "See.", evidence: [{ kind: "verification", id: result.id }] } },
      codes: [result.exitCode, result.commands[0].exitCode, result.missingArtifacts],
      texts: [
        await ctx.verification.text(result, "stdout"),
        new TextDecoder().decode(await ctx.verification.read(result, "out.txt")),
        ...[result.stdout, result.artifacts[0].file].map((path) => fs.readFileSync(path, "utf8")),
      ],
    };"""
    judgment = judged(sample, body)
    assert judgment.output == {"codes": [4, 4, ["absent"]], "texts": ["report.py\n"] * 4}
    assert judgment.scores["a"].evidence[0].kind == "verification"
