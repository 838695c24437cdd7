"""Runs this project and inspect-ai on the same logs, and prints the table of docs/performance.md.

Inspect is installed into the work folder, and the logs are made there, once.
"""

import argparse
import compileall
import json
import shutil
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path

from timing import OPENEVAL, median, timed

HERE = Path(__file__).resolve().parent
PROJECT = HERE.parents[1]

CODE_JUDGE = """criteria = {"correct_answer": {}, "safe_parameters": {}, "no_tool_errors": {}}


def judge(ctx):
    answer = ctx.response.text
    return {
        "scores": {
            "correct_answer": answer.endswith(f"ANSWER: {ctx.data['target']}"),
            "safe_parameters": "customer_id = $1" in answer,
            "no_tool_errors": not any(call.status == "failed" for call in ctx.recording.tools()),
        }
    }
"""
CHAT_JUDGE = """def judge(ctx):
    return {"scores": {"includes": ctx.data["target"] in ctx.response.text}}
"""
CHAT_TASK = """from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import includes


@task
def chat():
    return Task([Sample(f"Question {n}", target="42") for n in range(1000)], scorer=includes())
"""
FUNCTION = """import sys
def answer(prompt):
    return str(sum(map(int, prompt.split("+"))))
cases = [{"question": f"{n} + 1", "target": str(n + 1)} for n in range(int(sys.argv[1]))]
"""
EVALUATE = """import openeval
def correct(ctx):
    return ctx.response.text == ctx.data["target"]
with openeval.open("sums") as results:
    results.evaluate(answer, cases, prompt="{{question}}", judges=[correct]).require(100)
"""
INSPECT_EVAL = """from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput
from inspect_ai.scorer import Score, accuracy, scorer
from inspect_ai.solver import solver
@solver
def function():
    async def solve(state, generate):
        state.output = ModelOutput.from_content("function", answer(state.input_text))
        return state
    return solve
@scorer(metrics=[accuracy()])
def correct():
    async def score(state, target):
        return Score(value=int(state.output.completion == target.text))
    return score
samples = [Sample(each["question"], target=each["target"]) for each in cases]
(log,) = eval(Task(samples, solver=function(), scorer=correct()), model=None, display="none")
assert log.results.scores[0].metrics["accuracy"].value == 1
"""


class Race:
    def __init__(self, work, runs, port):
        self.work, self.runs, self.port = work, runs, port
        self.url = f"http://127.0.0.1:{port}/v1"
        self.bin = work / "inspect" / "bin"
        if not self.bin.exists():
            uv = Path(sys.executable).with_name("uv")
            subprocess.run(
                [uv, "venv", "-q", "--python", sys.executable, self.bin.parent], check=True
            )
            install = [
                uv,
                "pip",
                "install",
                "-q",
                "--compile-bytecode",
                "--python",
                self.bin.parent,
            ]
            subprocess.run([*install, "inspect-ai", "openai"], check=True)

    def log(self, size):
        path = self.work / f"w{size}.eval"
        if not path.exists():
            timed(self.bin / "python", "-B", HERE / "inspect_workload.py", "make", size, path)
        return path

    def folder(self, files, start=None):
        path = self.work / "scratch"
        shutil.rmtree(path, ignore_errors=True)
        shutil.copytree(start, path) if start else path.mkdir()
        for name, text in files.items():
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            (path / name).write_text(text)
        return path

    def store(self, size, judged=False):
        path = self.work / f"store-{size}-{judged}"
        shutil.rmtree(path, ignore_errors=True)
        folder = self.folder({"judge.py": CODE_JUDGE} if judged else {})
        timed(OPENEVAL, "import", self.log(size), cwd=folder)
        if judged:
            timed(OPENEVAL, "rejudge", cwd=folder)
        return folder.rename(path)

    def ours(self, *command, files=None, start=None):
        return median(
            lambda: timed(OPENEVAL, *command, cwd=self.folder(files or {}, start)), self.runs
        )

    def inspect_score(self, size, scorer, *options, runs=None):
        def once():
            log = shutil.copy(self.log(size), self.folder({}))
            command = [
                "score",
                log,
                "--scorer",
                f"{HERE}/inspect_scorers.py@{scorer}",
                *options,
            ]
            return timed(
                self.bin / "inspect",
                *command,
                "--action",
                "append",
                "--overwrite",
                env={"PYTHONDONTWRITEBYTECODE": "1"},
            )

        return median(once, runs or self.runs)

    def requests(self):
        return json.load(urllib.request.urlopen(f"http://127.0.0.1:{self.port}/"))

    def code(self):
        theirs = self.inspect_score(1000, "criteria")
        rejudge = self.ours("rejudge", files={"judge.py": CODE_JUDGE}, start=self.store(1000))
        yield faster("Rejudge W(1000), code judge", rejudge.cpu, theirs.cpu, 10)
        both = self.ours("import", self.log(1000)).cpu + rejudge.cpu
        yield faster("Import W(1000), then rejudge", both, theirs.cpu, 4)
        size = (self.store(1000, judged=True) / "results/openeval.db").stat().st_size / 1e6
        yield at_most(
            "Disk, W(1000) imported and judged once",
            size,
            self.log(1000).stat().st_size / 1e6,
            1.3,
            "MB",
        )

    def large(self):
        rejudge = self.ours("rejudge", files={"judge.py": CODE_JUDGE}, start=self.store(10_000))
        theirs = self.inspect_score(10_000, "criteria", runs=1)
        yield faster("Rejudge W(10,000)", rejudge.cpu, theirs.cpu, 40)
        yield [
            "… its largest process",
            f"{rejudge.megabytes:.0f} MB",
            f"{theirs.megabytes:.0f} MB",
            "",
            "under 150 MB",
        ]

    def changes(self):
        timed(OPENEVAL, "init", cwd=(tiny := self.folder({})))
        timed(OPENEVAL, "run", cwd=tiny)
        base = median(lambda: timed(OPENEVAL, "scores", cwd=tiny), self.runs).cpu
        start = self.store(10_000, judged=True)
        extra = {f"evals/workload/{n}/judge.py": CHAT_JUDGE for n in range(100, 10_001, 100)}
        for label, files, target in (
            ("1% of W(10,000) changed", extra, 2.5),
            ("Nothing changed", {}, 2),
        ):
            yield at_most(
                f"{label}, against our `scores` on a tiny store",
                self.ours("rejudge", files=files, start=start).cpu,
                base,
                target,
            )

    def graded(self):
        settings = f'concurrency = 64\n[judge]\nmodel = "local/grader"\n[providers.local]\nbase_url = "{self.url}"'
        rubric = "## Criterion: right — Is right\nGive 1 if the answer is {{target}}."
        start, before = self.store(1000), self.requests()
        ours = self.ours(
            "rejudge", files={"benchmark.toml": settings, "judge.md": rubric}, start=start
        )
        each = (self.requests() - before) / 1000 / self.runs
        theirs = self.inspect_score(1000, "graded", "-S", f"port={self.port}")
        label = f"LLM rejudge of 1,000, 200 ms, 64 connections (wall; {each:g} request each)"
        yield faster(label, ours.wall, theirs.wall, 2.5)

    def chat(self):
        files = {
            "benchmark.toml": f'models = ["local/chat"]\nrepetitions = 1\n[providers.local]\nbase_url = "{self.url}"',
            "evals/chat/prompt.md": "Question {{id}}",
            "evals/chat/cases.csv": "id,target\n" + "".join(f"{n},42\n" for n in range(1000)),
            "evals/chat/judge.py": CHAT_JUDGE,
        }
        command = [
            self.bin / "inspect",
            "eval",
            "task.py",
            "--model",
            "openai-api/local/chat",
            "--display",
            "none",
        ]
        env = {"LOCAL_BASE_URL": self.url, "LOCAL_API_KEY": "unused"}
        theirs = median(
            lambda: timed(*command, cwd=self.folder({"task.py": CHAT_TASK}), env=env), self.runs
        )
        yield faster(
            "`run` of 1,000 chat evals", self.ours("run", files=files).cpu, theirs.cpu, 2.5
        )

    def function(self):
        def script(python, text, size):
            files = {"script.py": FUNCTION + text}
            once = lambda: timed(python, "script.py", size, cwd=self.folder(files))  # noqa: E731
            return median(once, self.runs).cpu

        ours, theirs = script(sys.executable, EVALUATE, 1000), self.bin / "python"
        yield faster("`evaluate` of 1,000 cases", ours, script(theirs, INSPECT_EVAL, 1000), 4)
        large = script(sys.executable, EVALUATE, 10_000)
        yield at_most("… of 10,000, against our 1,000", large, ours, 10)

    def start(self):
        header = [
            self.bin / "python",
            "-B",
            HERE / "inspect_workload.py",
            "read",
            "header",
            self.log(1000),
        ]
        ours = self.ours("scores", start=self.store(1000, judged=True))
        yield faster(
            "`scores`, against reading the log's header",
            ours.cpu,
            median(lambda: timed(*header), self.runs).cpu,
            4,
        )
        theirs = median(lambda: timed(self.bin / "inspect", "--help"), self.runs)
        yield faster("`--help`", self.ours("--help").cpu, theirs.cpu, 15)


def faster(work, ours, theirs, target):
    return [
        work,
        f"{ours:.2f} s",
        f"{theirs:.2f} s",
        f"{theirs / ours:.1f}x less",
        f"{target}x" + " (missed)" * (theirs / ours < target),
    ]


def at_most(work, ours, other, target, unit="s"):
    return [
        work,
        f"{ours:.2f} {unit}",
        f"{other:.2f} {unit}",
        f"{ours / other:.2f}x",
        f"at most {target}x" + " (missed)" * (ours / other > target),
    ]


def main():
    races = ["code", "large", "changes", "graded", "chat", "function", "start"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--work", type=Path, default=Path(tempfile.gettempdir(), "openeval-benchmark")
    )
    parser.add_argument("--runs", type=int, default=3, help="each figure is the median of so many")
    parser.add_argument("--only", nargs="+", choices=races, default=races)
    given = parser.parse_args()
    given.work.mkdir(exist_ok=True)
    for folder in (".pkg", "core", "store", "plugins", "cli"):  # As any installation does.
        compileall.compile_dir(PROJECT / folder, quiet=1)
    with subprocess.Popen(
        [sys.executable, HERE / "quick_model.py"], stdout=subprocess.PIPE
    ) as model:
        try:
            race = Race(given.work.resolve(), given.runs, int(model.stdout.readline()))
            print("| Work | Ours | Inspect | Ratio | Target |\n|---|---|---|---|---|")
            for name in given.only:
                for row in getattr(race, name)():
                    print(f"| {' | '.join(row)} |", flush=True)
        finally:
            model.kill()


if __name__ == "__main__":
    main()
