"""A judged benchmark, and people who fill in its tables."""

import csv
import json
from statistics import fmean

from support.needs import shared

JUDGE = (
    'criteria = {"good": {}}\n\ndef judge(ctx):\n    n = int(ctx.response.text.split()[-1])\n'
    '    return {"scores": {"good": {"value": n % 4 != 0, "reason": "BY THE JUDGE"}}}\n'
)


def hanna():
    """Each story's score from people, and from one judge."""
    rows = map(json.loads, shared("fixtures/hanna/items.jsonl").read_text().splitlines())
    return {
        str(row["id"]): (
            (fmean(map(fmean, row["humans"])) - 1) / 4,
            (fmean(min(max(each, 1), 5) for each in row["judges"]["ChatGPT/1"]) - 1) / 4,
        )
        for row in rows
    }


def judged(bench, evals=20, judge=JUDGE, model="acme/zeta-9"):
    for n in range(evals):
        bench.record(f"I am zeta-9. Answer {n}", f"task/{n}", model)
    bench.write({"judge.py": judge}).results.rejudge()
    return bench


def truth(eval_id):
    return int(eval_id.rpartition("/")[2]) % 2


def read_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def write_rows(path, rows, encoding="utf-8", delimiter=","):
    with path.open("w", encoding=encoding, newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)
    return path


def complete(results, size, value=lambda item: truth(item.eval), **options):
    items = results.sample(size, **options).items
    for each in items:
        results.label(each.eval_run, each.criterion, value(each))
    return items
