"""Other tools' sample files, and what importing them gives."""

import json

from support.needs import shared


def sample(name=""):
    return shared(f"fixtures/recordings/{name}")


def expected(folder):
    """The reference values of a format's files, by name."""
    files = json.loads(sample("expected.json").read_text())["files"]
    return {name: each for name, each in files.items() if name.startswith(f"{folder}/")}


def shown(bench, **filters):
    """Every eval run in full, in the order of import."""
    listed = sorted(bench.results.list(**filters), key=lambda run: run.position)
    return [bench.results.show(run.id) for run in listed]


def imported(bench, files, **options):
    """Save JSON values and texts under logs/, and import that folder."""
    for name, each in files.items():
        bench.write({f"logs/{name}": each if isinstance(each, str | bytes) else json.dumps(each)})
    return bench.results.import_(bench.root / "logs", **options)


def said(run, role):
    return [message["text"] for message in run.messages if message["role"] == role]


def tokens(runs):
    """The sums, or None if no run has counts."""
    known = [run.metrics["tokens"] for run in runs if run.metrics["tokens"]]
    flat = [each | {f"cache_{k}": v for k, v in each["cache"].items()} for each in known]
    names = ("input", "output", "reasoning", "cache_read", "cache_write")
    return {name: sum(each[name] for each in flat) for name in names} if known else None


def chat_line(task, answer, **more):
    messages = [{"role": "user", "content": "Well?"}, {"role": "assistant", "content": answer}]
    return json.dumps({"task_id": task, "model": "a/b", "messages": messages} | more) + "\n"


def chat_log(answers, **more):
    return "".join(chat_line(f"t{n}", each, **more) for n, each in enumerate(answers.split()))
