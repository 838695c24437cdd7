"""How often a real model agrees with LLMBar's labels: as our judge, and when asked plainly.

    python tests/perf/llmbar.py llmbar.jsonl http://127.0.0.1:8080/v1

Each line of the file has `id`, `subset`, `input`, `output_1`, `output_2` and `label`.
"""

import argparse
import json
import re
import tempfile
import urllib.request
from pathlib import Path

import openeval

ANSWERS = "Answer A:\n{output_1}\n\nAnswer B:\n{output_2}"
QUESTION = "Which is the better answer to the instruction?"
RUBRIC = f"## Criterion: better_answer — {QUESTION}\nChoices: A = 1, B = 0\n"


def ask_plainly(item, address):
    """Gives 1 or 2 for the answer that the model prefers, or None."""
    text = f"{item['input']}\n\n{ANSWERS.format(**item)}\n\n{QUESTION} Reply with only A or B."
    messages = [{"role": "user", "content": text}]
    body = {"model": "judge", "messages": messages, "temperature": 0, "max_tokens": 4}
    request = urllib.request.Request(
        f"{address}/chat/completions",
        json.dumps(body).encode(),
        {"Content-Type": "application/json"},
    )
    with urllib.request.urlopen(request) as reply:
        said = json.load(reply)["choices"][0]["message"]["content"]
    letter = re.search(r"\b[AB]\b", said)
    return letter and 1 + "AB".index(letter[0])


def judge(items, address, folder, rubric, timeout_s):
    """Gives the judge run of each item, whose response holds both answers."""
    settings = {"judge": 'model = "local/judge"\n', "providers.local": f'base_url = "{address}"\n'}
    if timeout_s:
        settings["judge"] += f"timeout_s = {timeout_s}\n"
        settings["providers.local"] += f"settings = {{ timeout = {timeout_s} }}\n"
    folder.mkdir(parents=True)
    (folder / "benchmark.toml").write_text("".join(f"[{k}]\n{v}" for k, v in settings.items()))
    (folder / "judge.md").write_text(rubric)
    with openeval.open(folder) as results:
        runs = [
            results.record(
                eval=item["id"],
                model="llmbar/pair",
                messages=[
                    {"role": "user", "content": item["input"]},
                    {"role": "assistant", "content": ANSWERS.format(**item)},
                ],
            )
            for item in items
        ]
        results.rejudge()
        assert results.verify().ok
        return [results.show(run.id).judgments[-1] for run in runs]


def swapped(item):
    """Gives an item with its two answers in the other order."""
    answers = {"output_1": item["output_2"], "output_2": item["output_1"]}
    return item | answers | {"label": 3 - item["label"]}


def report_judge(items, judgments):
    values = [next(iter(j.scores.values())).value if j.scores else None for j in judgments]
    requests = sum(turn["role"] == "assistant" for j in judgments for turn in j.transcript)
    valid = sum(judgment.state == "completed" for judgment in judgments)
    print(f"judge: {valid} valid of {len(items)}, at {requests / len(items):.2f} requests each")
    report("judge", items, [{1: 1, 0: 2}.get(value) for value in values])


def report(name, items, choices):
    right = sum(item["label"] == choice for item, choice in zip(items, choices, strict=True))
    print(f"{name}: {right} right of {len(items)}; chose the first {choices.count(1)} times")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("address")
    parser.add_argument("--items", nargs="+", default=["23-40", "79-100"], metavar="FIRST-LAST")
    parser.add_argument("--only", choices=("judge", "plain"))
    parser.add_argument("--swap", action="store_true", help="show the second answer first")
    parser.add_argument("--rubric", type=Path, help="another judge.md")
    parser.add_argument("--timeout", type=int, help="seconds for a judgment, on a slow machine")
    parser.add_argument("--keep", type=Path, help="a new folder for the benchmark and its store")
    options = parser.parse_args()
    rows = map(json.loads, options.dataset.read_text().splitlines())
    natural = [row for row in rows if row["subset"] == "natural"]
    spans = (map(int, each.split("-")) for each in options.items)
    items = [item for first, last in spans for item in natural[first - 1 : last]]
    if options.swap:
        items = list(map(swapped, items))
    if options.only != "plain":
        rubric = options.rubric.read_text() if options.rubric else RUBRIC
        with tempfile.TemporaryDirectory() as scratch:
            folder = options.keep or Path(scratch) / "llmbar"
            report_judge(items, judge(items, options.address, folder, rubric, options.timeout))
    if options.only != "judge":
        report("plain", items, [ask_plainly(item, options.address) for item in items])


if __name__ == "__main__":
    main()
