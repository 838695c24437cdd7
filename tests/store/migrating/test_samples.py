"""Both sample stores, against what OpenEval's own code computes from them."""

import re

import pytest
from pytest import approx

import openeval
from openeval.core.models.cost import Cost
from openeval.plugins.openeval_compat.run_folder import write_kept
from openeval.store.queries.runs import spend
from openeval.unstable import loads
from support.docs import follow
from support.openeval_stores import Sample, contents, records

STALE = [("breeze-mini", 1), ("breeze-mini", 2), ("cobalt-7b", 1)]


@pytest.fixture(scope="module", params=[4, 5])
def sample(request, tmp_path_factory):
    with Sample(tmp_path_factory.mktemp("sample"), request.param) as made:
        made.schema, made.report = request.param, made.migrate()
        yield made


@pytest.fixture(params=["current", "merged"])
def run(request, sample):
    """One run's results, and what is expected of them."""
    name = getattr(sample, request.param).name
    with openeval.open(sample.root, run=name) as results:
        yield results, sample.expected[name]


def assert_scores(found, expected):
    ours = {each.model: each for each in found if each.evals}
    assert ours.keys() == {each["model"] for each in expected}
    for each in expected:
        assert ours[each["model"]].percentage == approx(each["percentage"], abs=1e-9)
        assert vars(ours[each["model"]].bounds) == approx(each["bounds"], abs=1e-9)


def flat(metrics, prefix=""):
    pairs = {}
    for key, value in metrics.items():
        name = prefix + re.sub("_", "", key).lower()
        pairs |= flat(value, f"{name}.") if isinstance(value, dict) else {name: value}
    return pairs


def test_scores_by_model_eval_and_category(run):
    results, expected = run
    assert_scores(results.scores().models, expected["scores"])
    for by, wanted in (("eval", expected["perEval"]), ("category", expected["perCategory"])):
        rows = (
            {row.name.lower(): row.models for row in results.scores(by=by).rows} if wanted else {}
        )
        for name, scores in wanted.items():
            assert_scores(rows[name.lower()], scores)


def test_slots_select_what_the_source_selected(run):
    results, expected = run
    with results.ledger.read() as reader:
        slots = reader.slots(expected["id"])
        judged = reader.judge_runs(r for slot in slots.values() for r in slot.judgments.values())
    found = {}
    for key, slot in slots.items():
        (judge_run,) = {judged[r].part_of or r for r in slot.judgments.values()} or {None}
        selection = {"active": slot.active, "evalRunId": slot.eval_run, "judgeRunId": judge_run}
        found[":".join(map(str, key))] = selection
    assert found == expected["slots"]


def test_every_eval_run_keeps_its_response_and_metrics(run):
    results, expected = run
    assert {each.id for each in results.list()} == expected["evalRuns"].keys()
    for name, wanted in expected["evalRuns"].items():
        view = results.show(name)
        assert (view.state, view.response.text) == (wanted["state"], wanted.get("response") or "")
        measured = dict(wanted.get("metrics") or {})
        for key in ("version", "scope", "evidence"):
            measured.pop(key, None)
        assert flat(view.metrics) == approx(flat(measured), abs=1e-9)


def test_every_judge_run_keeps_its_scores_quotes_and_sources(run):
    results, expected = run
    for name, wanted in expected["judgeRuns"].items():
        views = results.show(name).judgments
        with results.ledger.read() as reader:
            stored = reader.judge_runs(view.id for view in views)
        halves = [view for view in views if name in (view.id, stored[view.id].part_of)]
        scores = {c: score for half in halves for c, score in half.scores.items()}
        cited = [each for score in scores.values() for each in score.evidence]
        assert {half.state for half in halves} == {wanted["state"]}
        assert {c: score.value for c, score in scores.items()} == (wanted.get("scores") or {})
        assert sorted(each.quote for each in cited if each.quote) == sorted(wanted["quotes"])
        assert all(each.span for each in cited if each.quote)
        assert {url for s in scores.values() for url in s.sources} == set(wanted["sources"])


def test_an_early_decision_cites_its_checkpoint_and_keeps_its_transcript(sample):
    (run,) = (each for each in records(sample.current, "eval_runs") if each["state"] == "stopped")
    view = sample.results.show(run["id"])
    (judged,) = view.judgments
    cited = judged.scores["asked_dialect"].evidence[0].recording
    assert (
        openeval.Recording.decode(sample.results.ledger.blob(cited)).coverage == "recorded-prefix"
    )
    assert [each["decision"]["kind"] for each in judged.output["checks"]] == ["continue", "decided"]
    assert any('"accepted": true' in turn.get("text", "") for turn in judged.transcript)


def test_a_merged_run_costs_once(run):
    results, expected = run
    with results.ledger.read() as reader:
        total = Cost.total(spend(reader, reader.run(expected["id"])).values())
    assert total.usd == expected["cost"]["usd"]
    assert total.reported_usd == approx(expected["cost"]["reportedUSD"], abs=1e-9)
    for name, wanted in expected["evalCosts"].items():
        views = [results.show(each.id) for each in results.list(eval=name)]
        costs = [each.cost_usd for view in views for each in (view, *view.judgments)]
        assert sum(filter(None, costs)) == approx(wanted["reportedUSD"], abs=1e-9)
        assert (None not in costs) == wanted["complete"]


def test_the_receipt_is_true_and_is_stored(sample):
    assert sample.report.ok
    for receipt in sample.report.receipts:
        expected = sample.expected[receipt.folder]
        theirs = flat(expected["counts"]) | {"checks": expected["counts"]["judgeChecks"]}
        ours = flat(receipt.counts)
        assert ours.keys() - theirs.keys() == {"snapshots", "files"}
        assert all(ours[name] == theirs[name] for name in ours.keys() & theirs.keys())
        assert receipt.quotes_checked == theirs["quotes"]
        assert receipt.cost.reported_usd == approx(expected["cost"]["reportedUSD"], abs=1e-9)
        assert_scores([each.before for each in receipt.scores], expected["scores"])
    with sample.results.ledger.read() as reader:
        *_, last = reader.events()
        stored = reader.json(last.payload.receipt)
    assert stored["hashes_checked"] == sample.report.receipts[-1].hashes_checked > 100


def test_the_store_verifies(sample):
    assert sample.results.verify().problems == []


def test_a_snapshot_is_a_point(sample):
    snapshot = openeval.parse_json(
        (sample.current / "maintenance/snapshots/before-rejudge.json").read_bytes(), ""
    )
    found = sample.results.scores(as_of="before-rejudge").models
    assert_scores(found, snapshot["payload"]["scores"])


def test_the_original_files_are_kept_byte_for_byte(sample, tmp_path):
    with sample.results.ledger.read() as reader:
        *executions, last = (
            e.payload for e in reader.events() if getattr(e.payload, "files", None)
        )
        for each in (*(one for one in executions if hasattr(one, "state")), last):
            write_kept(reader.json(each.files), reader.blob, tmp_path)
        run = records(sample.current, "judge_runs")[0]
        assert loads(reader.blob(reader.judge_runs([run["id"]])[run["id"]].native)) == run
    assert contents(tmp_path) == contents(sample.current)


def test_only_stale_failed_and_missing_work_is_planned(sample):
    before = contents(sample.root / "evals")
    if sample.schema == 4:
        with pytest.raises(openeval.InputError, match="check --fix"):
            sample.results.plan()
    sample.results.check(fix=True)
    changed = [name for name, now in contents(sample.root / "evals").items() if now != before[name]]
    assert [name.split("/")[1] for name in changed] == ["judge.md"] * 3 * (sample.schema == 4)
    failed = ["judge.md"] if sample.schema == 4 else ["judge.md", "judge.ts"]
    assert sample.work() == {
        ("candidate", "unit-answer", "cobalt-7b", 2, None),
        *(("judge", "fix-report", *slot, "judge.md") for slot in STALE),
        *(("judge", "fix-report", "cobalt-7b", 2, judge) for judge in failed),
    }
    card = sample.results.scores()
    assert card.run == sample.expected[sample.current.name]["id"]
    assert [each.stale for each in card.models] == [0, 1, 2]


def test_the_commands_of_the_manual_run(tmp_path):
    with Sample(tmp_path, 4) as sample:
        printed = follow("docs/migrating.md", sample.root)
    assert "1 to record, 4 to judge" in printed and (tmp_path / "upgraded/runner.db").is_file()
