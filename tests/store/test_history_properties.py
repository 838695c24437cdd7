"""Random sequences of operations keep every promise of the ledger."""

import random
from collections import Counter
from math import fsum

import pytest

from openeval import InputError

BY_HAND = {"reselection", "override", "weights"}
BY_RUNNING = {"composition", "judge_edited", "rejudged", "new_recording", "reselection", "weights"}
BY_JUDGING = {"judge_edited", "rejudged", "new_recording", "reselection"}


class Coin:
    """A judge whose options are its version, and which does not always agree with itself."""

    name, version, in_process = "coin", "1", True

    def __init__(self, chance):
        self.chance, self.crashed, self.weights, self.calls = chance, False, {}, 0
        self.tags = [{"why": "luck"}, {"why": "fate", "how": "well"}, {}, {"why": None}, {}]

    def criteria(self, options):
        declared = {
            name: {
                "categories": [name],
                "weight": self.weights.get(name, 1),
                "optional": name in options["optional"],
            }
            for name in options["ids"]
        }
        return declared if options["declared"] else None

    def judge(self, ctx, options):
        self.calls += 1
        if self.chance.random() < 0.1:
            self.crashed = True
            raise ValueError("Not today")
        optional = options["optional"] if options["declared"] else ()
        values = [0, 1, 1, 0.1, 1 / 3, None]
        return {
            "scores": {
                name: self.chance.choice(values + ["n/a"] * 3 * (name in optional))
                for name in options["ids"]
            },
            "tags": self.tags[self.calls % len(self.tags)],
        }


class Player:
    """Each move returns the causes that it may show in a diff."""

    def __init__(self, bench, server, seed, is_weighted):
        self.bench, self.results, self.server = bench, bench.results, server
        self.chance, self.coin = random.Random(seed), Coin(random.Random(seed))
        self.results.registry.put("judges", self.coin)
        self.prompts, self.repetitions, self.ids, self.declared = {"a": 0}, 2, ["x"], True
        self.points, self.steps, self.tags = {}, [], {}
        self.owed = {"composition"}
        """The causes of the work that earlier moves have left to the next whole run."""
        self.reverted, self.is_weighted, self.optional = False, is_weighted, []
        if is_weighted:
            self.ids, self.optional, self.coin.weights = ["x", "y"], ["x"], {"x": 2, "y": -3}

    def run(self, *causes):
        ids, declared = self.ids, str(self.declared).lower()
        top = f'models = ["local/small"]\nrepetitions = {self.repetitions}\nconcurrency = 1'
        self.bench.settings(
            self.server,
            f"{top}\n[judges.coin]\nids = {ids}\ndeclared = {declared}\noptional = {self.optional}",
        )
        self.bench.write(
            {f"evals/{name}/prompt.md": f"Prompt {n}" for name, n in self.prompts.items()}
        )
        # An edit may end any part of an earlier revert.
        expected = self.owed | (BY_RUNNING if causes and self.reverted else set(causes))
        only = self.chance.choice([(), (), 1])
        self.results.run(only_repetition=only)
        self.owed = expected | {"new_recording", "rejudged"} if only else set()
        return expected

    def edit_judge(self):
        old = self.ids, self.declared, self.optional
        self.ids = self.chance.sample(["x", "y", "z"], self.chance.randint(1, 2))
        self.declared = self.chance.random() < 0.7
        if self.is_weighted:
            self.ids = self.chance.sample(["x", "y", "z"], self.chance.randint(2, 3))
            self.optional = self.chance.sample(self.ids, self.chance.randint(0, 2))
        if old == (self.ids, self.declared, self.optional):
            return self.run()
        return self.run("judge_edited")

    def edit_weights(self):
        is_free = not self.reverted and not any(
            n for action, n in self.results.plan().counts.items() if action != "reuse"
        )
        calls = self.coin.calls
        self.coin.weights = {name: self.chance.choice([1, 0.3, 5, 0, -2, -7]) for name in "xyz"}
        expected = self.run("weights")
        assert not is_free or self.coin.calls == calls
        return expected

    def edit_prompt(self):
        name = self.chance.choice("ab")
        known, self.prompts[name] = name in self.prompts, 1 - self.prompts.get(name, 1)
        return self.run("new_recording", "reselection") if known else self.run("composition")

    def edit_repetitions(self):
        self.repetitions = self.chance.choice([n for n in (1, 2, 3) if n != self.repetitions])
        return self.run("composition")

    def any_run(self):
        runs = sorted(self.results.list(), key=lambda run: run.position)
        return self.chance.choice(runs).id

    def record(self):
        name = self.chance.choice("abc")
        known = self.results.list(eval=name, model="my/agent", selected=True)
        self.bench.record(str(self.chance.random()), eval=name)
        self.owed.add("rejudged")
        return {"new_recording" if known else "composition"}

    def rejudge(self):
        self.results.rejudge(self.any_run())
        return {"rejudged"} | self.owed - {"new_recording"}

    def preview(self):
        before = self.results.scores().models
        self.results.rejudge(force=True, preview=True)
        assert self.results.scores().models == before
        return set()

    def override(self):
        value = self.chance.choice([0, 0.7, None, *["n/a"] * self.is_weighted])
        self.results.override(self.any_run(), self.chance.choice(self.ids), value, reason="Because")
        return {"override"}

    def lift(self):
        self.results.override(self.any_run(), self.chance.choice(self.ids), lift=True)
        return {"override"}

    def select(self):
        shown = self.results.show(self.any_run())
        self.results.select(self.chance.choice([shown, *shown.judgments]).id)
        self.owed |= {"rejudged", "judge_edited"}  # The choice may lack a current judgment.
        return {"reselection"}

    def retry(self):
        self.results.retry(self.any_run(), force=True)
        return {"new_recording"} | self.owed

    def models(self):
        model = self.chance.choice(["local/big", "local/small", "my/agent"])
        if self.chance.random() < 0.5:
            self.results.remove_models(model)
        elif model != "my/agent":
            self.results.add_models(model)
            return BY_RUNNING if self.reverted else {"composition"} | self.owed
        return {"composition"}

    def revert(self):
        point = self.chance.choice(list(self.points))
        self.results.revert(point)
        card = self.results.scores(by="criterion")
        assert (card.models, card.rows) == (self.points[point].models, self.points[point].rows)
        assert self.listed_tags() == self.tags[point]
        self.owed, self.reverted = set(BY_RUNNING), True
        return BY_HAND

    def play(self, steps):
        moves = [self.run, self.edit_judge, self.edit_prompt, self.edit_repetitions, self.models]
        moves += [self.record, self.rejudge, self.preview, self.retry, self.revert]
        moves += [self.override, self.lift, self.select, self.select]
        moves += [self.edit_weights] * 3 * self.is_weighted
        for move in [self.run, *self.chance.choices(moves, k=steps)]:
            start, self.coin.crashed = self.results.scores().position, False
            try:
                causes = move()
            except InputError:
                assert self.results.scores().position == start
                causes = set()
            if self.coin.crashed:
                self.owed |= {"rejudged"} | causes & {"judge_edited"}
            card = self.results.scores(by="criterion")
            self.points[card.position], self.tags[card.position] = card, self.listed_tags()
            self.steps.append((start, move.__name__, causes))
            self.check_listing()
            for before in {start, self.chance.choice(list(self.points))} - {0}:
                self.check_diff(before, card.position)

    def listed_tags(self, as_of=None):
        """Counts the values that are resolved."""
        runs = self.results.list(selected=True, as_of=as_of)
        return Counter((run.model, *tag) for run in runs for tag in run.tags.items() if tag[1])

    def check_listing(self):
        """`list` and `why` give each slot the same scores."""
        listed = {run.id: run.scores for run in self.results.list(selected=True)}
        if listed:
            run = self.results.show(max(listed))
            given = {n: t.value for j in run.judgments if j.selected for n, t in j.tags.items()}
            assert run.tags == (
                given if any(j.selected for j in run.judgments) else dict.fromkeys(run.tags)
            )
        for model in self.results.why().models:
            for criterion in (c for each in model.evals for c in each.criteria):
                for score in criterion.scores:
                    assert listed.get(score.eval_run, {}).get(criterion.criterion) == score.value

    def check_diff(self, before, after):
        diff = self.results.diff(before, after)
        changes, span = diff.models, [step for step in self.steps if step[0] >= before]
        shown = {cause for each in changes for cause in each.parts} | {f.cause for f in diff.flips}
        allowed = set().union(*(causes for _, _, causes in span))
        if self.is_weighted:
            allowed |= {"applicability"} if allowed & BY_JUDGING else set()
            sides = (side for each in changes for side in (each.before, each.after) if side)
            allowed |= {"clipping"} if any(side.unclipped for side in sides) else set()
            # A weight that changed while its criterion was undeclared arrives with the judge.
            allowed |= {"weights"} if diff.weights and len(span) > 1 else set()
        if any("overrode" in each.did for each in diff.actions):
            allowed.add("override")  # A copy of another eval's run brings its overrides.
        assert shown <= allowed, (shown, span)
        was, now = self.tags[before], self.tags[after]
        moved = {(t.model, t.tag, t.value): (t.before, t.after) for t in diff.tags if t.value}
        assert moved == {key: (was[key], now[key]) for key in was | now if was[key] != now[key]}
        assert diff.weights or "weights" not in shown
        for side, point in (("before", before), ("after", after)):
            claimed = {
                each.model: score.bounds for each in changes if (score := getattr(each, side))
            }
            assert claimed == {each.model: each.bounds for each in self.points[point].models}
        for each in changes:
            for bound in ("lower", "upper", "coverage"):
                total = fsum(getattr(part, bound) for part in each.parts.values())
                assert total == pytest.approx(getattr(each.change, bound), abs=1e-9)


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(
    "seed", [*range(3), *(pytest.param(n, marks=pytest.mark.long) for n in range(3, 60))]
)
def test_live_equals_replay_and_the_past_stands_and_diffs_name_the_right_causes(
    bench, server, seed, is_weighted
):
    player = Player(bench, server, seed, is_weighted)
    player.play(25)
    assert bench.results.verify().problems == []
    for _ in ("live", "rebuilt"):
        for position, card in player.points.items():
            assert bench.results.scores(by="criterion", as_of=position) == card
            assert player.listed_tags(position) == player.tags[position]
        bench.results.rebuild()
