"""Random sequences of operations keep every promise of the ledger."""

import random
from math import fsum

import pytest

from openeval import InputError


class Coin:
    """A judge whose options are its version, and which does not always agree with itself."""

    name, version, in_process = "coin", "1", True

    def __init__(self, chance):
        self.chance = chance

    def criteria(self, options):
        return (
            {name: {"categories": [name]} for name in options["ids"]}
            if options["declared"]
            else None
        )

    def judge(self, ctx, options):
        if self.chance.random() < 0.1:
            raise ValueError("Not today")
        return {
            "scores": {
                name: self.chance.choice([0, 1, 1, 0.1, 1 / 3, None]) for name in options["ids"]
            }
        }


class Player:
    def __init__(self, bench, server, seed):
        self.bench, self.results, self.server = bench, bench.results, server
        self.chance = random.Random(seed)
        self.results.registry.put("judges", Coin(random.Random(seed)))
        self.prompts, self.repetitions, self.ids, self.declared = {"a": 0}, 2, ["x"], True
        self.points = {}

    def run(self):
        ids, declared = self.ids, str(self.declared).lower()
        top = f'models = ["local/small"]\nrepetitions = {self.repetitions}\nconcurrency = 1'
        self.bench.settings(
            self.server, f"{top}\n[judges.coin]\nids = {ids}\ndeclared = {declared}"
        )
        self.bench.write(
            {f"evals/{name}/prompt.md": f"Prompt {n}" for name, n in self.prompts.items()}
        )
        self.results.run(only_repetition=self.chance.choice([(), 1]))

    def edit_judge(self):
        self.ids = self.chance.sample(["x", "y", "z"], self.chance.randint(1, 2))
        self.declared = self.chance.random() < 0.7
        self.run()

    def edit_benchmark(self):
        self.prompts[self.chance.choice("ab")] = self.chance.randrange(2)
        self.repetitions = self.chance.randint(1, 3)
        self.run()

    def any_run(self):
        runs = sorted(self.results.list(), key=lambda run: run.position)
        return self.chance.choice(runs).id

    def record(self):
        self.bench.record(str(self.chance.random()), eval=self.chance.choice("abc"))

    def rejudge(self):
        self.results.rejudge(self.any_run())

    def preview(self):
        before = self.results.scores().models
        self.results.rejudge(force=True, preview=True)
        assert self.results.scores().models == before

    def override(self):
        value = self.chance.choice([0, 0.7, None])
        self.results.override(self.any_run(), self.chance.choice(self.ids), value, reason="Because")

    def lift(self):
        self.results.override(self.any_run(), self.chance.choice(self.ids), lift=True)

    def select(self):
        shown = self.results.show(self.any_run())
        self.results.select(self.chance.choice([shown, *shown.judgments]).id)

    def retry(self):
        self.results.retry(self.any_run(), force=True)

    def models(self):
        model = self.chance.choice(["local/big", "local/small", "my/agent"])
        if self.chance.random() < 0.5:
            self.results.remove_models(model)
        elif model != "my/agent":
            self.results.add_models(model)

    def revert(self):
        point = self.chance.choice(list(self.points))
        self.results.revert(point)
        card = self.results.scores(by="criterion")
        assert (card.models, card.rows) == (self.points[point].models, self.points[point].rows)

    def play(self, steps):
        moves = [
            self.run,
            self.edit_judge,
            self.edit_benchmark,
            self.record,
            self.rejudge,
            self.preview,
        ]
        moves += [
            self.override,
            self.lift,
            self.select,
            self.select,
            self.retry,
            self.models,
            self.revert,
        ]
        for move in [self.run, *self.chance.choices(moves, k=steps)]:
            start = self.results.scores().position
            try:
                move()
            except InputError:
                assert self.results.scores().position == start
            card = self.results.scores(by="criterion")
            self.points[card.position] = card
            self.check_diff(self.chance.choice(list(self.points)), card.position)

    def check_diff(self, before, after):
        changes = self.results.diff(before, after).models
        for side, point in (("before", before), ("after", after)):
            claimed = {
                each.model: score.bounds for each in changes if (score := getattr(each, side))
            }
            assert claimed == {each.model: each.bounds for each in self.points[point].models}
        for each in changes:
            for bound in ("lower", "upper", "coverage"):
                total = fsum(getattr(part, bound) for part in each.parts.values())
                assert total == pytest.approx(getattr(each.change, bound), abs=1e-9)


@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(n, marks=pytest.mark.long) for n in range(4, 60))]
)
def test_live_equals_replay_and_the_past_stands_and_diffs_add_up(bench, server, seed):
    player = Player(bench, server, seed)
    player.play(25)
    assert bench.results.verify().problems == []
    for _ in ("live", "rebuilt"):
        for position, card in player.points.items():
            assert bench.results.scores(by="criterion", as_of=position) == card
        bench.results.rebuild()
