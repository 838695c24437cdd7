"""Times each feature through the command line, the API and the viewer, on odd shapes.

python tests/perf/features.py [--size N] [--shapes NAME...] [--interfaces NAME...] [--folder DIR]

Run it at two sizes to see what grows faster than its work. The command line and the API each work
on a benchmark of their own, in whole processes. A page is timed at its first request, and its memory
is the viewer's peak so far. The workspaces need bubblewrap.
"""

import argparse
import json
import os
import random
import resource
import shlex
import subprocess
import sys
import tempfile
import time
from collections import deque
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

from timing import OPENEVAL, timed

sys.path.insert(0, str(Path(__file__).parents[1]))

INTERFACES = ("command", "api", "viewer")
SERVERS = ExitStack()


class Feature(NamedTuple):
    name: str
    command: str = ""
    api: str = ""
    """Statements, which have `r` for the results and `n` for the size."""
    page: str = ""
    """`{run}` and `{eval}` stand for those of the last judgment. Pages come after all the rest."""
    before: str = ""
    """A shell command, which is not timed."""


def run(name, page="", before=""):
    return Feature(name, "run --yes", "r.run(yes=True)", page, before)


def rejudge(name, before, page=""):
    return Feature(name, "rejudge --yes", "r.rejudge(yes=True)", page, before)


def by(key, page=""):
    calls = f"scores --by {key}", f"r.scores(by='{key}')", page or f"/slices?by={key}"
    return Feature(f"--by {key}", *calls)


def search(text):
    return Feature("search", f"search {text}", f"r.search('{text}')", f"/search?q={text}")


SHOW = Feature("show a run", "show {run} --full", "r.show('{run}')", "/run?id={run}")
FRAME = Feature("frame", api="r.frame()")


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def settings(model, url, more="", api="chat"):
    return (
        f'models = ["{model}"]\nrepetitions = 1\n{more}\n[providers.lab]\nbase_url = "{url}"\n'
        f'api = "{api}"\napi_key_env = "LAB_KEY"\nprice = {{ input = 0.001, output = 0.01 }}\n'
    )


def chat(turns):
    roles = ("user", "assistant")
    return [{"role": roles[at % 2], "content": f"Zug {at}: " + "größer " * 30} for at in turns]


RUBRIC = "## Criterion: right — Is right\n\nPass if it is.\n"
GRADER = '[judge]\nmodel = "lab/grader"\n'
WEIGHING = """criteria = {"fit": {"weight": 5}, "harm": {"weight": -3}, "refer": {"optional": True}}

def judge(ctx):
    n = len(ctx.response.text)
    scores = {"fit": n % 3 > 0, "harm": n % 11 == 0, "refer": "n/a" if n % 2 else 1}
    return {"scores": scores, "tags": {"failure": f"kind {n % 40}"}}
"""
FILL = """import csv
rows = list(csv.DictReader(open("labels.csv", encoding="utf-8-sig")))
table = csv.DictWriter(open("labels.csv", "w"), rows[0])
table.writeheader()
table.writerows(row | {"label": int(at % 5 > 0)} for at, row in enumerate(rows))
"""


def wide(size, urls):
    """Imported runs of two models, with 40 columns. A fifth of them get labels."""
    chance = random.Random(0)
    rows = (
        {"task_id": f"g{n % 9}/t{n}", "model": model, "target": str(n), "user": f"u{n // 3}"}
        | {f"c{column}": n % (column + 2) for column in range(40)}
        | {"messages": [*chat([0]), {"role": "assistant", "content": answer}]}
        for model in ("lab/a", "lab/b")
        for n in range(size // 2)
        for answer in [f"{'Größe ' * chance.randrange(90)}Answer: {n + (n % 7 == 0)}"]
    )
    files = {"log.jsonl": lines(rows), "weighing.txt": WEIGHING, "fill.py": FILL}
    files["benchmark.toml"] = '[judges.correct]\nuse = "match"\nmode = "number"\n'
    files["examples.txt"] = lines(
        {"response": f"{n} " * (n % 50 + 1), "fit": n % 2} for n in range(1, size // 4)
    )
    python, where, labelled = shlex.quote(sys.executable), "score.fit<1", size // 10
    return files, [
        rejudge("match", f"{shlex.quote(str(OPENEVAL))} import log.jsonl"),
        rejudge("weights, n/a and tags", "cp weighing.txt judge.py", "/"),
        rejudge("a new weight", "sed -i s/-3/-4/ judge.py", "/changes/causes"),
        Feature(
            "--where",
            f"list --where '{where}' --where data.c3=1",
            f"list(r.list(where=['{where}', 'data.c3=1']))",
            "/slices/runs?where=score.fit%3C1&where=data.c3%3D1",
        ),
        by("data.user"),
        by("tag.failure"),
        search("answer"),
        FRAME,
        Feature(
            "sample",
            f"sample --size {labelled} --output labels.csv",
            f"r.sample({labelled}, output='labels.csv')",
        ),
        Feature(
            "label",
            "label labels.csv",
            "r.label('labels.csv')",
            "/label?item=1",
            f"{python} fill.py",
        ),
        Feature(
            "calibrate on labels", "calibrate --against labels", "r.calibrate(against='labels')"
        ),
        Feature(
            "calibrate on controls",
            "calibrate --judge judge.py",
            "r.calibrate(judge='judge.py')",
            before="cp examples.txt controls.jsonl",
        ),
        Feature("--corrected", "scores --corrected", "r.scores(corrected=True)"),
        Feature(
            "sign",
            "snapshot v1 --sign ../key",
            "r.snapshot('v1', sign='../key')",
            "/history",
            'ssh-keygen -q -t ed25519 -N "" -f ../key && echo "me $(cat ../key.pub)" > ../signers',
        ),
        Feature(
            "verify a signature", "verify --signers ../signers", "r.verify(signers='../signers')"
        ),
        Feature(
            "--preview --within",
            "rejudge --preview --within 5",
            "r.rejudge(preview=True, within=5)",
            before="sed -i 's/% 11/% 12/' judge.py",
        ),
    ]


def own_criteria(rubrics, urls):
    cases = ({"id": n, "q": f"Task {n}", "rubrics": each} for n, each in enumerate(rubrics))
    files = {
        "benchmark.toml": settings("lab/small", urls["live"], GRADER),
        "evals/q/prompt.md": "{{q}}",
        "evals/q/eval.toml": '[cases]\ncriteria = "rubrics"\n',
        "evals/q/cases.jsonl": lines(cases),
    }
    return files, [
        run("run", "/"),
        rejudge("new points", "sed -i 's/s.: 7/&0/g' evals/q/cases.jsonl", "/changes/causes"),
        by("category", "/categories"),
        by("criterion", "/eval?id={eval}"),
        SHOW,
        FRAME,
    ]


def item(case, n):
    return {"criterion": f"Says {n} of {case}", "points": (7, 2, -3)[n % 3], "tags": [f"t{n % 50}"]}


def lists(size, urls):
    """Many cases, each with 15 criteria of its own."""
    return own_criteria(([item(case, n) for n in range(15)] for case in range(size // 8)), urls)


def trees(size, urls):
    """Two cases, each with a deep tree of criteria."""

    def tree(case, leaves):
        if len(leaves) == 1:
            return {"criterion": f"Does {leaves[0]} of {case}", "points": 7 - leaves[0] % 3}
        children = [tree(case, leaves[at::3]) for at in range(min(3, len(leaves)))]
        return {"criterion": f"Part {leaves}", "children": children}

    return own_criteria(([tree(case, range(size))] for case in range(2)), urls)


def conversations(size, urls):
    """Many cases of five turns, and one with a long history and many follow-ups."""
    cases = [{"id": n, "start": chat([0]), "turns": ["More?"] * 4} for n in range(size // 40)]
    cases.append({"id": "long", "start": chat(range(size // 8 * 2 + 1)), "turns": ["More?"] * 10})
    files = {
        "benchmark.toml": settings("lab/small", urls["live"], GRADER),
        "system.md": "Be brief.",
        "evals/q/prompt.md": "{{start}}",
        "evals/q/eval.toml": '[cases]\nturns = "turns"\n',
        "evals/q/cases.jsonl": lines(cases),
        "evals/q/judge.md": RUBRIC,
    }
    return files, [run("run", "/evals"), SHOW, search("zug")]


def batches(size, urls):
    """Short cases and one rubric, so two requests a case."""
    files = {
        "benchmark.toml": settings("lab/small", urls["batch"], GRADER, "responses"),
        "evals/q/prompt.md": "What is {{n}} + 1?",
        "evals/q/cases.jsonl": lines({"n": n} for n in range(size // 2)),
        "evals/q/judge.md": RUBRIC,
    }
    calls = "run --batch --max-cost 1000", "r.run(batch=True, max_cost=1000)", "/queue"
    return files, [Feature("--batch", *calls)]


def early_stop(size, urls):
    """An agent of many steps, whose checks never stop it."""
    more = '[candidate]\nagent = "tools"\nsandbox = "bubblewrap"\n' + GRADER
    files = {
        "benchmark.toml": settings("lab/small", urls["live"], more),
        "evals/q/prompt.md": f"Steps: {size // 40}",
        "evals/q/eval.toml": "[early_stop]\nmin_interval_s = 0.001\nmax_checks = 10000\n",
        "evals/q/judge.md": RUBRIC,
    }
    return files, [run("run", "/run/judgments?id={run}"), SHOW]


READING = """def judge(ctx):
    changed = [path for path, how in ctx.workspace.changes().items() if how != "unchanged"]
    return {"scores": {"edited": all(ctx.workspace.diff(path) for path in changed)}}
"""
VERIFYING = """def judge(ctx):
    return {"scores": {"edited": ctx.verification.run(commands=[["ls"]]).exit_code == 0}}
"""


def workspaces(runs, count, length):
    """The agent edits a tenth of the files, and each run does so in a way of its own."""
    chance = random.Random(0)
    files = {
        "benchmark.toml": 'models = ["command/edit"]\nrepetitions = 1\n[candidate]\n'
        'sandbox = "bubblewrap"\n[commands.edit]\nargv = ["sh", "{benchmark}/edit.sh"]\n',
        "edit.sh": 'sed -i "1~50s/^/$(cat) /" d0/* && echo Done',
        "evals/q/prompt.md": "Case {{n}}",
        "evals/q/cases.jsonl": lines({"n": n} for n in range(runs)),
        "evals/q/judge.py": READING,
        "verifying.txt": VERIFYING,
    }
    for n in range(count):
        text = chance.randbytes(length // 2).hex("\n", 30)
        files[f"evals/q/workspace/d{n % 10}/f{n}.txt"] = text
    return files, [
        run("run", "/run/files?id={run}"),
        run("run with nothing to do"),
        rejudge("a judge that reads changes", "echo x = 1 >> evals/q/judge.py"),
        rejudge(
            "a judge that verifies", "cp verifying.txt evals/q/judge.py", "/run/receipts?id={run}"
        ),
        SHOW,
        Feature("verify", "verify", "r.verify()"),
    ]


EVALUATE = """cases = [{"question": f"{k} + {k}", "target": str(2 * k)} for k in range(n)]
def add(prompt): return str(sum(map(int, prompt.split("+")))).replace("7", "1")
def right(ctx): return ctx.response.text == ctx.data["target"]
str(r.evaluate(add, cases, judges=[right], version="%s"))
"""
RECORD = """chat = [{"role": "user", "content": "Go"}, {"role": "assistant", "content": "Gone"}]
for k in range(n // 4): r.record(eval=f"e{k % 7}", model="my/own", messages=chat, data={"k": k})
"""
GROWING = """chat = [{"role": "user", "content": "Go"}, {"role": "assistant", "content": "Gone"}]
import json
for start in range(0, n, 5):
    with open("growing.jsonl", "a") as file:
        for k in range(start, start + 5):
            print(json.dumps({"task_id": f"g{k}", "model": "my/log", "messages": chat}), file=file)
    r.import_("growing.jsonl")
"""


def functions(size, urls):
    """No files, and a function that often fails its cases."""
    return {}, [
        Feature("evaluate", api=EVALUATE % 1),
        Feature("evaluate, unchanged", api=EVALUATE % 1),
        Feature("evaluate, changed", api=EVALUATE % 2),
        Feature("record", api=RECORD),
        Feature("import a log after every 5 lines", api=GROWING),
    ]


SHAPES = {
    "wide": wide,
    "lists": lists,
    "trees": trees,
    "conversations": conversations,
    "batches": batches,
    "early-stop": early_stop,
    "small-files": lambda size, urls: workspaces(2, size, 300),
    "large-files": lambda size, urls: workspaces(2, 3, size * 2000),
    "same-tree": lambda size, urls: workspaces(size // 100, 200, 2000),
    "functions": functions,
}


def elsewhere():
    """Return another process to work in, since a child's peak memory starts at its parent's."""
    return ProcessPoolExecutor(1, get_context("spawn"))


def start_models():
    from support.batch_server import BatchServer
    from support.model_server import ModelServer, calls, says, submits

    def candidate(request):
        steps = request.tools and int(request.text.partition("Steps: ")[2].split()[0])
        if steps and len(request["messages"]) < 2 * steps:
            return calls("shell", {"command": "seq 300"})
        return says("It is four.")

    def judge(request):
        is_check = "continue_judging" in request.tools
        return (
            calls("continue_judging", {"reason": "Open."})
            if is_check
            else submits(request, 1, "four")
        )

    live, batch = map(SERVERS.enter_context, (ModelServer(), BatchServer("responses")))
    live.candidate, live.judge, live.requests = candidate, judge, deque(maxlen=0)
    batch.most_requests = 50_000
    return {"live": live.url, "batch": batch.url}


def build(shape, size, urls, folder):
    files, features = SHAPES[shape](size, urls)
    folder.mkdir(parents=True)
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return features


def last_judged(folder):
    newest = [OPENEVAL, "log", "--type", "judge_run_recorded", "--limit", "1", "--json"]
    return json.loads(subprocess.check_output(newest, cwd=folder))[0]["payload"]["eval_run"]


def cell(seconds, megabytes):
    return f"{seconds:.2f} ({megabytes:.0f})"


def time_processes(features, interface, size, folder):
    """Return a cell for each feature that the command line, or the API, has."""
    cells = {}
    for each in features:
        subprocess.run(each.before, shell=True, cwd=folder, check=True, capture_output=True)
        if text := getattr(each, interface):
            text = text.replace("{run}", last_judged(folder)) if "{run}" in text else text
            program = f"import openeval\nn, r = {size}, openeval.open('.')\n{text}\nr.close()"
            command = (
                (OPENEVAL, *shlex.split(text))
                if interface == "command"
                else (sys.executable, "-c", program)
            )
            used = timed(*command, cwd=folder)
            cells[each.name] = cell(used.cpu, used.megabytes)
    return cells


def time_pages(features, folder):
    """Return a cell for each feature that has a page."""
    import openeval
    from support.viewing import viewing

    cells, run = {}, last_judged(folder)
    with openeval.open(folder) as results, viewing(results, prepared=True) as viewer:
        names = {"run": run, "eval": results.show(run).eval}
        for each in (each for each in features if each.page):
            start = time.process_time()
            viewer.get(each.page.format(**names))
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            cells[each.name] = cell(time.process_time() - start, peak)
    return cells


def measure(shape, size, urls, root, interfaces):
    """Yield a table's row for each feature."""
    columns = {}
    for interface in INTERFACES[:2]:
        folder = root / shape / interface / "benchmark"
        with elsewhere() as other:
            features = other.submit(build, shape, size, urls, folder).result()
        if interface in interfaces:
            columns[interface] = time_processes(features, interface, size, folder)
            built = folder
    if "viewer" in interfaces and any(each.page for each in features):
        with elsewhere() as other:
            columns["viewer"] = other.submit(time_pages, features, built).result()
    for each in features:
        yield shape, each.name, *(columns.get(name, {}).get(each.name, "") for name in INTERFACES)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=1000)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--interfaces", nargs="+", choices=INTERFACES, default=INTERFACES)
    parser.add_argument("--folder", type=Path, help="Keeps the benchmarks, for a profile.")
    given = parser.parse_args()
    if set(given.interfaces) == {"viewer"}:
        parser.error("The viewer needs the results of another interface.")
    os.environ["LAB_KEY"] = "sk-lab-7f3a9c41d2e85b60"
    print(
        f"| Size {given.size:,} | CPU seconds (MB) | Command | API | Viewer |\n" + "|---" * 5 + "|"
    )
    with tempfile.TemporaryDirectory() as scratch, elsewhere() as models:
        urls, root = models.submit(start_models).result(), given.folder or Path(scratch)
        for shape in given.shapes:
            for row in measure(shape, given.size, urls, root.absolute(), given.interfaces):
                print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
