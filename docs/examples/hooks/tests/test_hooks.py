from openeval_hooks import fork, pairs, polite, totals

from openeval import testing


def test_the_judge_asks_the_model():
    model = testing.ScriptedModel({"polite": 0})
    sample = testing.recording("Your fault.", tools=[testing.tool("shell", "ls", error="Denied.")])
    assert testing.judged(polite.Polite(), sample, model=model).values == {"polite": 0, "calm": 1}
    assert "Denied." in model.requests[0]


def test_the_contracts(tmp_path):
    (sample := tmp_path / "old.txt").write_text("#pairs\ngreet | Say hello. | Hello.\n")
    testing.check_importer(pairs.Pairs(), sample)
    testing.check_exporter(totals.Totals())
    testing.check_migration(fork.Fork(), records=[("eval_runs", {"elapsedSeconds": 2})])
