import json

import pytest

from support.bench import Bench
from support.recordings import expected, imported, said, sample, shown, tokens

ASK = {"source": "user", "message": "Do it."}


def trajectory(*steps, **more):
    agent = {"name": "agent", "model_name": "a/b"}
    return {
        "schema_version": "ATIF-v1.7",
        "session_id": "s",
        "agent": agent,
        "steps": [ASK, *steps],
    } | more


def step(text, **more):
    return {"source": "agent", "message": text} | more


def delegating(**reference):
    return step("Delegating.", observation={"results": [{"subagent_trajectory_ref": [reference]}]})


def test_every_sample_matches_its_expected_values(tmp_path):
    for name, values in expected("atif").items():
        with Bench(tmp_path / name) as bench:
            imported(bench, {"alone.json": sample(name).read_bytes()})
            (run,) = shown(bench)
        assert run.model in (values["models"] or ["unknown/openhands"])
        assert run.response.text[:80] == values["final_answer_80"]
        assert sum(len(said(run, r)) for r in ("system", "user", "assistant")) == values["messages"]
        assert len(run.tools) == values["tool_calls"]
        counted = tokens([run]) or {"input": None, "output": None}
        assert [counted[k] for k in ("input", "output")] == [
            values["tokens"][k] for k in ("input", "output")
        ]
        assert (run.cost_usd is None) == (counted["input"] is None)
        assert any("continues" in gap for gap in run.gaps) == bool(values["continued_in"])


def test_continuations_are_one_recording_that_replaces_its_first_half(bench):
    imported(bench, {"trajectory.json": sample("atif/continued/trajectory.json").read_bytes()})
    (source,) = bench.results.import_(*sample("atif/continued").iterdir()).sources
    (run,) = shown(bench, selected=True)
    assert (source.grown, run.model, tokens([run])["input"]) == (1, "openai/gpt-4o", 2252 + 4250)
    assert (len(said(run, "user")), len(said(run, "assistant")), len(said(run, "tool"))) == (
        1,
        7,
        7,
    )
    assert run.prompt not in said(run, "system")
    assert "A subagent's trajectory is missing." in run.gaps and not run.metrics["complete"]
    assert len(json.loads(bench.results.ledger.blob(run.native))) == 2


def test_runs_that_share_a_session_id_are_repetitions(bench):
    imported(bench, {"a.json": trajectory(step("One.")), "b.json": trajectory(step("Two."))})
    imported(bench, {"b.json": trajectory(step("Two."), step("More."))})
    selected = [(run.repetition, run.response.text) for run in shown(bench, selected=True)]
    assert selected == [(1, "One."), (2, "More.")]


def test_results_are_never_paired_by_position(bench):
    calls = [{"tool_call_id": name, "function_name": name, "arguments": {}} for name in "abc"]
    results = [{"source_call_id": "c", "content": "C"}, {"content": "one"}, {"content": "two"}]
    imported(
        bench, {"a.json": trajectory(step("", tool_calls=calls, observation={"results": results}))}
    )
    (run,) = shown(bench)
    assert [call.content for call in run.tools] == ["one\ntwo", "one\ntwo", "C"]
    assert any("share" in gap for gap in run.gaps)


def test_subagents_are_part_of_the_recording(bench):
    parts = [{"type": "text", "text": "Inline."}, {"type": "image", "source": {"path": "a.png"}}]
    parent = trajectory(
        delegating(trajectory_path="sub/child.json"),
        step("Done."),
        {**delegating(trajectory_id="t"), "source": "system"},
        subagent_trajectories=[trajectory(step(parts), trajectory_id="t")],
    )
    imported(bench, {"a.json": parent, "sub/child.json": trajectory(step("In a file."))})
    (run,) = shown(bench)
    assert said(run, "assistant") == ["Delegating.", "In a file.", "Done.", "Inline.\n[image]"]
    assert (run.response.text, run.metrics["sessions"]) == ("Done.", 3)


@pytest.mark.parametrize(
    "name", ["../outside.json", "{root}/outside.json", "link.json", "a\0.json"]
)
def test_a_reference_never_leaves_its_folder(bench, name):
    name = name.format(root=bench.root)
    bench.write({"outside.json": json.dumps(trajectory(step("Private."))), "logs/.keep": ""})
    (bench.root / "logs/link.json").symlink_to("../outside.json")
    files = {"a.json": trajectory(delegating(trajectory_path=name), continued_trajectory_ref=name)}
    problems = imported(bench, files).problems
    assert len(problems) == 2 and all("leaves its folder" in each for each in problems)
    (run,) = shown(bench)
    assert b"Private" not in bench.results.ledger.blob(run.native) and len(run.gaps) == 2


def test_a_cycle_is_read_once(bench):
    files = {
        f"{a}.json": trajectory(step(a), continued_trajectory_ref=f"{b}.json")
        for a, b in ("ab", "ba")
    }
    (problem,) = imported(bench, files).problems
    assert "a second time" in problem and said(shown(bench)[0], "assistant") == ["a", "b"]


@pytest.mark.parametrize("name", ["trajectory.json", "agent/trajectory.json", "m/output.json"])
def test_files_with_no_request_and_one_name_are_an_eval_each(bench, name):
    def unasked(*texts):
        return trajectory(steps=[{"source": "user", "message": ""}, *map(step, texts)])

    imported(bench, {f"{task}/{name}": unasked(f"On {task}.") for task in "abc"})
    imported(bench, {f"a/{name}": unasked("On a.", "Done.")})
    selected = shown(bench, selected=True)
    assert sorted(run.response.text for run in selected) == ["Done.", "On b.", "On c."]
    assert len({run.eval for run in selected}) == 3


def test_a_file_with_no_request_is_otherwise_named_by_its_stem(bench):
    imported(bench, {f"{run}/sort.json": trajectory(steps=[step(run)]) for run in "ab"})
    assert [run.repetition for run in shown(bench)] == [1, 2]


ERROR = {"extra": {"tool_result_is_error": True}}


@pytest.mark.parametrize(
    ("on_step", "on_call", "on_result"),
    [
        ({}, {}, ERROR),
        (ERROR, {}, {}),
        ({}, ERROR, {}),
        ({}, {}, {"extra": {"status": "error"}}),
        ({}, {}, ERROR | {"source_call_id": None}),
    ],
)
def test_a_failed_call_is_failed_wherever_it_is_marked(bench, on_step, on_call, on_result):
    call = {"tool_call_id": "a", "function_name": "ls", "arguments": {}} | on_call
    result = {"source_call_id": "a", "content": "Denied."} | on_result
    acted = step("", tool_calls=[call], observation={"results": [result]}, **on_step)
    imported(bench, {"a.json": trajectory(acted)})
    ((made,),) = (run.tools for run in shown(bench))
    assert (made.status, made.error) == ("failed", "Denied.")


def test_a_subagent_that_no_step_names_is_still_recorded(bench):
    child = trajectory(step("Helping."), trajectory_id="t")
    imported(bench, {"a.json": trajectory(step("Done."), subagent_trajectories=[child])})
    (run,) = shown(bench)
    assert (run.response.text, said(run, "assistant")) == ("Done.", ["Done.", "Helping."])


@pytest.mark.parametrize("broken", [{"source": "oracle"}, "oops", step("", tool_calls=[{}])])
def test_a_broken_step_is_an_error_and_leaves_its_slot_unfinished(bench, broken):
    report = imported(bench, {"a.json": trajectory(step("One."), broken)})
    assert (len(report.problems), report.sources[0].unfinished, report.added) == (1, 1, 0)
    imported(bench, {"a.json": trajectory(step("One."))})
    assert [model.evals for model in bench.results.scores().models] == [1]


def test_leading_reasoning_is_not_the_answer(bench):
    imported(bench, {"a.json": trajectory(step("<think>Hmm.</think>Done."))})
    assert [(said(run, "reasoning"), run.response.text) for run in shown(bench)] == [
        (["Hmm."], "Done.")
    ]


@pytest.mark.parametrize("broken", ["a.json", "z.json"])
def test_a_broken_trajectory_widens_the_range_of_its_eval(bench, broken):
    judge = "criteria = {'done': {}}\ndef judge(ctx):\n    return {'scores': {'done': 1}}"
    bench.write({"judge.py": judge})
    one, two = (step("Done.", timestamp=f"2026-01-0{day}T00:00:00Z") for day in (1, 2))
    imported(bench, {"m.json": trajectory(one), broken: trajectory(two, "oops")})
    bench.results.rejudge()
    assert [str(model) for model in bench.results.scores().models] == ["50.0–100.0%"]


def test_a_note_names_the_options_that_its_format_has_no_use_for(bench):
    files = {"one.json": trajectory(step("Done."))}
    (source,) = imported(bench, files, score_fields="grade", prompt_field="question").sources
    assert source.notes == [
        "The atif format has fixed fields, so this ignores --prompt-field and --score-field."
    ]
