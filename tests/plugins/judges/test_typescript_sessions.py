"""A `judge.ts` finds a subagent by its `parentID`."""

import json

import pytest

from openeval import Recorder
from openeval.plugins._shared.typescript.parents import parents_of
from openeval.unstable import NativeEvent
from support.runtimes import runtime  # noqa: F401

JUDGE = """export default async ({ recording }) => {
  const sessions = await recording.sessions();
  const own = await recording.tools({ sessionID: recording.sessionID });
  return { scores: { delegated: sessions.some((s) => s.parentID) }, sessions, own: own.length };
};
"""


def trajectory(name, *helpers):
    results = [{"subagent_trajectory_ref": [{"trajectory_path": each}]} for each in helpers]
    calls = [{"tool_call_id": name, "function_name": "work", "arguments": {}}]
    steps = [
        {"source": "user", "message": f"Be {name}."},
        {"source": "agent", "tool_calls": calls, "observation": {"results": results}},
        {"source": "agent", "message": "Done."},
    ]
    agent = {"name": "a", "version": "1", "model_name": "my/agent"}
    return json.dumps({"schema_version": "ATIF-v1.6", "agent": agent, "steps": steps})


@pytest.mark.usefixtures("runtime")
def test_imported_sessions_name_their_parents(bench):
    tree = {"lead.json": ["a.json", "b.json"], "a.json": ["c.json"], "b.json": [], "c.json": []}
    bench.write({f"logs/{name}": trajectory(name, *tree[name]) for name in tree})
    bench.write({"judge.ts": JUDGE}).results.import_(bench.root / "logs/lead.json")
    bench.results.rejudge()
    (run,) = bench.results.list()
    output = bench.results.show(run.id).judgments[-1].output
    assert (run.scores, output["own"]) == ({"delegated": 1}, 1)
    assert output["sessions"] == [
        {"id": "root"},
        {"id": "a.json", "parentID": "root"},
        {"id": "c.json", "parentID": "a.json"},
        {"id": "b.json", "parentID": "root"},
    ]


def test_sessions_that_follow_each_other_are_placed_by_the_calls_that_started_them():
    recorder = Recorder()
    recorder.call("task", {"prompt": "Search."})
    recorder.say("user", "Search.", "first")
    recorder.call("task", {"prompt": "Read."}, session_id="first")
    recorder.call("task", {}, "call", "first")
    recorder.answer("call", "task_id: third")
    recorder.say("user", "Read.", "second")
    recorder.say("user", "Something else.", "third")
    recorder.say("user", "Unknown.", "fourth")
    recorder.say("user", "Stated.", "fifth")
    created = {"type": "session.created", "data": {"sessionID": "fifth", "parentID": "second"}}
    recorder.items.append(NativeEvent("e1", created))
    expected = {"first": "root", "second": "first", "third": "first"}
    assert parents_of(recorder.finish()) == expected | {"fourth": "root", "fifth": "second"}


def test_subagents_that_work_side_by_side_are_siblings():
    recorder = Recorder()
    for task in "ab":
        recorder.call("Task", {"prompt": task})
    for task in "aba":
        recorder.say("user", task, task)
    assert parents_of(recorder.finish()) == {"a": "root", "b": "root"}


def test_a_commands_own_requests_are_no_subagent():
    recorder = Recorder()
    for session in (None, "model", "model-2", None):
        recorder.say("user", "Hello.", session)
    assert parents_of(recorder.finish()) == {}
