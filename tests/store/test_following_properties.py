"""Whatever a user edits, `run` gives the scores of a fresh store, and buys no call twice."""

import json
import os
import random
import zlib
from collections import Counter

import pytest

import openeval
from support.bench import Bench
from support.model_server import says, submits

JUDGE = """import os, sys
from pathlib import Path

import helper
import {library}

HERE = Path(__file__).parent
criteria = {{"typed": {{}}, "clean": {{}}, "listed": {{}}, "helped": {{}}}}


def judge(ctx):
    text = ctx.response.text
    banned = [word for file in HERE.glob("ban" + "ned_*") for word in file.read_text().split()]
    scores = {{
        "typed": str(ctx.data.get("target")) == text or bool(ctx.data.get("extra")),
        "clean": text not in banned,
        "listed": os.path.exists("ok" + "/" + text),
        "helped": helper.LEAST <= int(text) <= {library}.MOST,
    }}
    return {{"scores": scores}}
"""


def digit(*texts):
    return zlib.crc32("".join(texts).encode()) % 4


class Author:
    """One benchmark's files, which each move changes a little, often back to what they were."""

    def __init__(self, bench, server, chance, name, library):
        self.bench, self.server, self.chance = bench, server, chance
        self.name, self.library, self.folder = name, library / f"{name}_rules.py", "quiz"
        self.models, self.revision, self.wording = ["local/a"], "1", "Say"
        self.rows = {n: {"target": 1} for n in range(2)}
        self.log = dict.fromkeys(range(2), (0, 0))
        bench.write({"judge.py": JUDGE.format(library=self.library.stem)})
        for move in (self.rubric, self.helper, self.outside_module):
            move()

    def save(self):
        top = f'models = {self.models}\nrepetitions = 1\nrecordings = ["log.jsonl"]'
        self.bench.settings(self.server, top, provider=f'revision = "{self.revision}"')
        rows = ({"id": n, "q": f"{self.name} {n}", **row} for n, row in self.rows.items())
        lines = (
            {"task_id": f"{self.name}{n}", "model": "their/agent", "reward": reward, "target": 1}
            | {"messages": [{"role": "user", "content": f"{self.name} {n}"}, says(str(answer))]}
            for n, (answer, reward) in self.log.items()
        )
        self.bench.write(
            {
                f"evals/{self.folder}/prompt.md": f"{self.wording} {{{{q}}}} ({self.revision})",
                f"evals/{self.folder}/cases.jsonl": "\n".join(map(json.dumps, rows)),
                "log.jsonl": "\n".join(map(json.dumps, lines)),
            }
        )

    def choose_models(self):
        self.models = self.chance.sample(["local/a", "local/b"], self.chance.randint(1, 2))

    def prompt(self):
        self.wording, self.revision = self.chance.choice(["Say", "Tell"]), self.chance.choice("12")

    def target(self):
        row = self.chance.choice(list(self.rows.values()))
        row["target"] = self.chance.choice([1, 1.0, True, "1", 2])

    def column(self):
        row = self.chance.choice(list(self.rows.values()))
        if row.pop(name := self.chance.choice(["extra", "note"]), None) is None:
            row[name] = 1

    def cases(self):
        self.rows = {n: self.rows.get(n, {"target": 1}) for n in self.chance.sample(range(3), 2)}

    def rename(self):
        old, self.folder = self.folder, self.chance.choice(["quiz", "test", "exam"])
        os.rename(self.bench.root / "evals" / old, self.bench.root / "evals" / self.folder)

    def move(self):
        self.bench.results.close()
        moved = self.bench.root.rename(f"{self.bench.root}x")
        self.bench = Bench(moved, self.bench.store)

    def regenerate_log(self):
        self.log = {n: (self.chance.randrange(2), self.chance.randrange(2)) for n in self.log}

    def grow_log(self):
        self.log[len(self.log)] = (1, 1)

    def rubric(self):
        rule = self.chance.choice(["Be kind.", "Be fair."])
        weight = self.chance.choice(["", "Weight: 3\n", "\n- **Weight:** −2\n"])
        text = f"## Criterion: good — Good\n{weight}\n{rule} {{{{target}}}}\n"
        self.bench.write({"judge.md": text})

    def helper(self):
        self.bench.write({"helper.py": f"LEAST = {self.chance.randrange(3)}"})

    def outside_module(self):
        self.library.write_text(f"MOST = {self.chance.randrange(1, 4)}")

    def found_file(self):
        name = self.chance.choice(["banned_a", "banned_b", "ok/0", "ok/1", "ok/2"])
        if (self.bench.root / name).exists() and self.chance.random() < 0.5:
            (self.bench.root / name).unlink()
        else:
            self.bench.write({name: str(self.chance.randrange(4))})

    def edit(self):
        moves = [self.choose_models, self.prompt, self.target, self.column, self.cases, self.rename]
        moves += [self.move, self.regenerate_log, self.regenerate_log, self.grow_log, self.rubric]
        moves += [self.helper, self.outside_module, self.found_file, self.found_file]
        for move in self.chance.sample(moves, 3):
            move()
            self.save()


def scores(results):
    assert results.run().ok
    cards = (results.scores(by=by) for by in ("eval", "criterion"))
    return {
        (row.name, each.model): each.percentage
        for card in cards
        for row in card.rows
        for each in row.models
    }


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.long) for n in range(1, 30))]
)
def test_the_score_follows_the_files(tmp_path, server, monkeypatch, seed):
    chance, store, paid = random.Random(seed), tmp_path / "team.db", Counter()
    (library := tmp_path / "library").mkdir()
    monkeypatch.syspath_prepend(library)
    server.candidate = lambda request: says(str(digit(request["model"], request.text)))
    server.judge = lambda request: submits(
        request, digit(request["messages"][0]["content"], request.response) / 4
    )
    authors = [
        Author(Bench(tmp_path / name, store), server, chance, name, library)
        for name in ("first", "second")
    ]
    for step in range(14):
        author = authors[step % 4 == 1]
        author.save()
        if step > 1:
            author.edit()
        found = scores(author.bench.results)
        paid.update((each["model"], each.text, author.revision) for each in server.requests)
        with openeval.open(author.bench.root, store=tmp_path / f"fresh-{step}.db") as fresh:
            assert found == scores(fresh), step
        server.take()
        assert max(paid.values()) == 1, step
    assert authors[0].bench.results.verify().ok
    for author in authors:
        author.bench.results.close()
