"""`[judge] inputs` that every eval's judge has."""

import shutil

import openeval
from openeval.core.benchmark.loading import load_benchmark
from openeval.core.benchmark.withholding import BenchmarkBuffer
from openeval.core.extensions.registry import Registry

JUDGE = """from pathlib import Path
def judge(ctx):
    answer = (Path(__file__).parents[2] / "answers" / f"{ctx.run.eval}.txt").read_text()
    return {"scores": {"right": ctx.response.text == answer}}
"""


def write(bench, evals):
    bench.write({"benchmark.toml": '[judge]\ninputs = ["answers"]'})
    bench.write({f"answers/t{n}.txt": str(n) for n in range(evals)})
    bench.write({f"evals/t{n}/judge.py": JUDGE for n in range(evals)})


def test_loading_grows_with_the_files_and_not_with_their_product(bench, monkeypatch):
    named, name_of = [], BenchmarkBuffer.name_of
    monkeypatch.setattr(BenchmarkBuffer, "name_of", lambda *a: named.append(a) or name_of(*a))

    def work(evals):
        write(bench, evals)
        named.clear()
        blobs = load_benchmark(bench.root, Registry.discover()).blobs
        return len(named), sum(map(len, blobs.values()))

    few, many = work(10), work(100)
    assert many[0] <= 11 * few[0] and many[1] <= 11 * few[1]


def test_they_are_frozen_fingerprinted_bundled_and_written_back(bench, tmp_path):
    write(bench, 2)
    bench.record("0", eval="t0"), bench.record("7", eval="t1")
    assert bench.results.run().ok and bench.percentages() == {"my/agent": 50}
    bench.write({"answers/t1.txt": "7"})
    assert sum(item.is_due for item in bench.results.plan().work) == 2
    assert bench.results.run().ok and bench.percentages() == {"my/agent": 100}
    bench.cli("export", "--format", "bundle", "-o", tmp_path / "copy.db")
    shutil.rmtree(bench.root / "answers")
    with openeval.open(tmp_path / "elsewhere", store=tmp_path / "copy.db") as copy:
        assert copy.verify().ok
        copy.checkout()
    assert (tmp_path / "elsewhere" / "answers" / "t1.txt").read_text() == "7"


def test_a_judge_that_names_the_same_files_itself_is_the_same_judge(bench):
    write(bench, 1)
    bench.edit("evals/t0/judge.py", "def judge", 'NEEDS = "answers/t0.txt"\ndef judge')
    bench.record("0", eval="t0")
    assert bench.results.run().ok
    bench.write({"benchmark.toml": ""})
    assert not any(item.is_due for item in bench.results.plan().work)
