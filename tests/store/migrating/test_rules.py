"""Histories that no sample holds, and what is current after a migration."""

import json

import pytest
from pytest import approx

import openeval
from openeval.core.importing.migration import find_chain
from openeval.core.recording.legacy_rendering import js_json
from openeval.plugins.openeval_compat import openeval_migrations
from openeval.plugins.openeval_compat.hashing import js_fingerprint
from openeval.plugins.openeval_compat.schema4 import Schema4
from openeval.unstable import address_of
from support.needs import shared
from support.openeval_stores import Sample, database, edit, records

ATLAS = "acme/atlas-2#high"


@pytest.fixture
def old(tmp_path):
    with Sample(tmp_path, 4) as made:
        yield made.alone()


@pytest.fixture
def new(tmp_path):
    with Sample(tmp_path, 5) as made:
        yield made.alone()


def edit_eval(sample, name, change, tables=("benchmark_runs",)):
    def apply(run):
        change(next(each for each in run["definition"]["evals"] if each["id"] == name))

    for table in tables:
        edit(sample.current, table, apply)


def eval_bounds(sample, name, model=ATLAS):
    (row,) = (row for row in sample.results.scores(by="eval").rows if row.name == name)
    return next(list(vars(each.bounds).values()) for each in row.models if each.model == model)


def test_schema_4_does_not_score_a_dropped_criterion_and_the_export_says_that_5_would(
    old, tmp_path
):
    edit_eval(old, "fix-report", lambda each: each["metrics"].pop(1))
    assert old.migrate().ok
    components = old.expected[old.current.name]["scores"][0]["components"]
    kept = [c["value"] for c in components if c["metric"] in ("tests_pass", "explains_cause")]
    assert eval_bounds(old, "fix-report")[0] == approx(50 * sum(kept)) != approx(200 / 3)
    notes = old.results.export("openeval5", tmp_path / "out").notes
    assert any(
        note.startswith(f"Under schema 5's rules, {ATLAS} scores 88.9%, not") for note in notes
    )
    before = eval_bounds(old, "fix-report")
    old.edit("evals/fix-report/judge.md", "## Metric: minimal_change", "No longer scored:")
    old.results.check(fix=True)
    old.results.rejudge(only_eval=["unit-answer"])
    assert eval_bounds(old, "fix-report") == before


def test_judgments_by_outdated_code_are_recorded_then_deselected(new):
    slot = new.slot(f"fix-report:{ATLAS}:1")

    def outdate(run):
        run["input"]["code"] |= {"hash": "0" * 64, "source": "older"}
        run["judgment"]["scores"]["dropped"] = run["judgment"]["scores"]["tests_pass"]

    edit(new.current, "judge_runs", outdate, slot["judgeRunId"])
    assert new.migrate().ok
    assert eval_bounds(new, "fix-report")[2] == approx(40)  # 4 of 5 criteria, in 1 of 2 slots
    before = new.results.show(slot["evalRunId"], as_of=new.head() - 2).judgments
    assert sum(each.selected for each in before) == 2
    assert not any(each.selected for each in new.results.show(slot["evalRunId"]).judgments)


def test_the_same_bundle_under_an_earlier_hash_counts(new):
    edit_eval(new, "unit-answer", lambda each: each["code"].update(hash="0" * 64))
    assert new.migrate().ok and eval_bounds(new, "unit-answer")[2] == 100


def test_a_slot_that_the_source_never_wrote_stays_in_the_denominator(new):
    with database(new.current) as db:
        db.execute("DELETE FROM slots WHERE id = ?", [f"ask-dialect:{ATLAS}:2"])
    assert new.migrate().ok and eval_bounds(new, "ask-dialect") == [50, 100, 50]


def test_the_categories_setting_and_undeclared_code_criteria(new):
    edit(new.current, "benchmark_runs", lambda run: run["definition"].update(categories=["CODING"]))
    edit_eval(new, "fix-report", lambda each: each.pop("codeCriteria"))
    edit_eval(new, "fix-report", lambda each: each["categories"].pop("tests_pass"))
    assert new.migrate().ok
    assert [row.name for row in new.results.scores(by="eval").rows] == ["ask-dialect", "fix-report"]
    assert eval_bounds(new, "fix-report", "northwind/cobalt-7b") == [0, 100, 0]


def test_a_judge_s_other_files_are_current_and_later_edits_are_not(new):
    new.write({"evals/unit-answer/answers.json": "[4.83]", "evals/unit-answer/notes/a.txt": "a"})
    new.edit("evals/unit-answer/judge.ts", "export default", "// A comment.\nexport default")
    new.migrate()
    planned = new.work()
    assert len(planned) == 6
    new.edit("evals/unit-answer/judge.ts", "83", "84")
    assert {each[1::3] for each in new.work() - planned} == {("unit-answer", "judge.ts")}


def test_edits_made_before_the_migration_are_not_current(new):
    new.edit("evals/fix-report/workspace/report.py", "0.95", "0.99")
    new.edit("evals/unit-answer/judge.ts", "83", "84")
    new.migrate()
    work = [each[:2] for each in new.work()]
    assert (
        work.count(("candidate", "fix-report")) == 6 and work.count(("judge", "unit-answer")) == 5
    )


def test_a_layered_workspace_with_preparation_is_current(new):
    settings = {
        "workspace": {
            "ref": "v1",
            "revisions": [{"ref": "v1", "directory": "one", "message": "m"}],
        },
        "prepare": [{"cwd": "checkout", "argv": ["make"]}],
    }
    new.write({"evals/unit-answer/one/B.txt": "b", "evals/unit-answer/one/a.txt": "a"})
    new.write({"evals/unit-answer/eval.ts": f"export default {json.dumps(settings)};"})
    tree = [[n, 0o666, address_of(n[0].lower().encode())] for n in ("a.txt", "B.txt")]
    source = js_fingerprint({"settings": settings, "source": [js_fingerprint(tree)]})
    changes = {"settings": settings, "sourceHash": source}
    edit_eval(
        new, "unit-answer", lambda each: each.update(changes), ("benchmark_runs", "revisions")
    )
    for run in records(new.current, "eval_runs"):
        if run["input"]["evalId"] == "unit-answer":
            edit(
                new.current, "eval_runs", lambda r: r["input"].update(sourceHash=source), run["id"]
            )
    new.migrate()
    assert len(new.work()) == 6


def test_work_under_a_configured_provider_and_image_is_current_until_they_change(new):
    models = {"atlas-2": {"options": {"temperature": 0.2}}}
    providers = {"acme": {"options": {"baseURL": "http://127.0.0.1:9/v1"}, "models": models}}

    def configure(run):
        run["definition"]["candidate"]["providers"] = providers
        run["definition"]["container"]["image"] = "ours:1"

    for table in ("benchmark_runs", "revisions"):
        edit(new.current, table, configure)
    settings = f'container: {{image: "ours:1"}}, candidate: {{providers: {json.dumps(providers)},'
    new.edit("benchmark.ts", '"candidate": {', settings)
    new.migrate()
    planned = new.work()
    assert len(planned) == 6
    new.edit("benchmark.ts", "0.2", "0.7")
    assert {each[::2] for each in new.work() - planned} == {("candidate", "atlas-2#high", None)}


def test_migrating_runs_none_of_the_benchmark_s_code(new):
    for name in ("benchmark.ts", "evals/unit-answer/judge.ts"):
        marker = json.dumps(str(new.root / "ran"))
        new.edit(
            name,
            "export default",
            f"import fs from 'node:fs';fs.writeFileSync({marker}, '');export default",
        )
    assert new.migrate().ok and not (new.root / "ran").exists()


def test_a_rejudge_pays_only_for_stale_and_failed_judgments(new, server):
    new.migrate()
    new.write({"benchmark.toml": f'[providers.acme]\nbase_url = "{server.url}"\n'})
    server.candidate = server.judge
    new.results.rejudge()
    assert len(server.requests) == 4
    assert not any(each.stale for each in new.results.scores().models)


def test_the_step_from_4_renames_headings_and_no_prose():
    prose = "\r\n\r\nSee '## Metric: b' and\n  ## Metric: c - C\n## Metric: how to read one\n"
    rubric = f"## Metric: a — A metric{prose}## Metric: d-D"
    run = {"input": {"rubric": rubric, "metrics": []}, "unknown": {"metrics": 1}}
    converted = Schema4().convert("judge_runs", run)
    assert converted["unknown"] == {"metrics": 1}
    assert converted["input"]["rubric"] == f"## Criterion: a — A metric{prose}## Criterion: d-D"


def test_quotes_count_utf_16_units_and_may_be_wrong(new):
    slot = new.slot(f"ask-dialect:{ATLAS}:1")
    manifest = new.current / "eval-runs" / slot["evalRunId"] / "evidence/manifest.json"
    manifest.write_text(
        json.dumps(json.loads(manifest.read_text()) | {"response": {"text": "😀😀a a"}})
    )
    digest = address_of(manifest.read_bytes())
    edit(new.current, "eval_runs", lambda r: r["evidence"].update(hash=digest), slot["evalRunId"])
    quotes = [("a", 4), ("a", 5), ("\ude00a", 0), ("b", 0)]
    cited = [{"kind": "response", "quote": quote, "offset": offset} for quote, offset in quotes]
    cited.append({"kind": "metric", "id": "tools.errorRate", "quote": '.errorRate","value":null'})

    def cite(run):
        for score in run["judgment"]["scores"].values():
            score["evidence"] = cited

    edit(new.current, "judge_runs", cite, slot["judgeRunId"])
    assert all("The quote 'b' is not in" in gap for gap in new.migrate().receipts[0].gaps or [""])
    found = new.results.show(slot["evalRunId"]).judgments[0].scores["asked_dialect"].evidence
    assert [each.span for each in found] == [[2, 3], [4, 5], None, None, [16, 40]]
    assert [each.quote for each in found] == [each["quote"] for each in cited]
    assert new.results.verify().ok


def test_a_verification_s_receipt_has_our_keys(new):
    slot = new.slot(f"unit-answer:{ATLAS}:1")
    receipt = {"id": "v", "exitCode": 4, "commands": [{"argv": ["make"], "exitCode": 4}]}
    code = {"verifications": [receipt], "stdout": None}
    edit(new.current, "judge_runs", lambda run: run["code"].update(code), slot["judgeRunId"])
    assert new.migrate().ok
    (found,) = new.results.show(slot["evalRunId"]).judgments[0].verifications
    assert (found["exit_code"], found["commands"]) == (4, [{"argv": ["make"], "exit_code": 4}])


class Step:
    def __init__(self, source, target):
        self.name, self.source, self.target = f"{source} to {target}", source, target


def test_steps_chain_by_schema():
    steps = [*openeval_migrations(), Step(2, 3), Step(3, 4), Step(6, 5), Step(7, 8), Step(8, 7)]
    assert find_chain(2, steps).names == ["2 to 3", "3 to 4", "openeval-4", "openeval-5"]
    assert find_chain(6, steps).names == ["6 to 5", "openeval-5"]
    with pytest.raises(openeval.InputError, match="to schema 8, and no further"):
        find_chain(7, steps)


def test_json_and_hashes_as_javascript_writes_them():
    value = {"b": [1.0, 1e-7, 0.00001, 1e21, 1e20, -0.0], "10": {}, "2": "é\ud800\u2028"}
    assert js_json(value) == (
        '{"2":"é\\ud800\u2028","10":{},"b":[1,1e-7,0.00001,1e+21,100000000000000000000,0]}'
    )
    cases = json.loads(shared("fixtures/scoring-cases.json").read_text())["cases"]
    pinned = [case for case in cases if case["kind"] == "fingerprint"]
    assert pinned
    for case in pinned:
        assert js_fingerprint(case["input"]["value"]) == case["expected"]["sha256"], case["id"]
