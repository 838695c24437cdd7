"""Over random histories, every command, export and page gives each score and total alike."""

import csv
import html
import io
import json
import random
import re
from collections import defaultdict
from statistics import fmean
from xml.etree import ElementTree

import pytest

import openeval
from openeval import InputError
from openeval.core.codec import strict_json
from support.viewing import viewing

VALUES = [0, 1, 1, 1, 0.5, 0.25, None]
IDS = ["reward", "style", "x", "y"]
MODELS = ["my/one", "my/two", "local/small"]


class Coin:
    """A judge that may fail, may not declare its criteria, and may then give none."""

    version, in_process = "1", True

    def __init__(self, name, chance):
        self.name, self.chance = name, chance

    def criteria(self, options):
        declared = {name: {"categories": [name]} for name in options["ids"]}
        return declared if options["declared"] else None

    def judge(self, ctx, options):
        if self.chance.random() < 0.15:
            raise ValueError("Not today")
        ids = [name for name in options["ids"] if options["declared"] or self.chance.random() < 0.8]
        return {"scores": {name: self.chance.choice(VALUES) for name in ids}} if ids else {"n": 1}


class History:
    def __init__(self, bench, server, seed):
        self.bench, self.results, self.server = bench, bench.results, server
        self.chance, self.logs = random.Random(seed), 0
        for name in ("first", "second"):
            self.results.registry.put("judges", Coin(name, random.Random(f"{name}{seed}")))
        self.settings = {"repetitions": 2, "concurrency": 1}
        self.judges, self.points = {}, []

    def adopt(self):
        lines = [f"{key} = {json.dumps(value)}" for key, value in self.settings.items()]
        for name, (ids, declared) in self.judges.items():
            lines += [f"[judges.{name}]", f"ids = {ids}", f"declared = {json.dumps(declared)}"]
        self.bench.settings(self.server, "\n".join(lines))
        # A scope leaves slots unrecorded, and judges pending.
        work = self.results.run if "models" in self.settings else self.results.rejudge
        work(only_repetition=self.chance.choice([(), (), 1]))

    def import_(self):
        chance, self.logs = self.chance, self.logs + 1
        scorers, lines = chance.sample(IDS[:3], chance.randint(1, 2)), []
        for model in chance.sample(MODELS[:2], chance.randint(1, 2)):
            for name in chance.choices("abc", k=chance.randint(1, 3)):
                said = [("user", "Do it."), ("assistant", str(chance.random()))]
                row = {"messages": [{"role": role, "content": text} for role, text in said]}
                row |= {scorer: chance.choice(VALUES) for scorer in scorers}
                row |= {"error": "429"} if chance.random() < 0.1 else {}
                lines.append(json.dumps({"eval": name, "model": model, **row}))
        self.bench.write({(path := f"log-{self.logs}.jsonl"): "\n".join(lines)})
        self.results.import_(self.bench.root / path, task_field="eval", score_fields=scorers)

    def edit_judge(self):
        chance, name = self.chance, self.chance.choice(["first", "second"])
        self.judges[name] = chance.sample(IDS, chance.randint(1, 2)), chance.random() < 0.5
        if chance.random() < 0.15 and "models" not in self.settings:
            del self.judges[name]
        self.adopt()

    def edit_imported_scores(self):
        self.settings["imported_scores"] = self.chance.choice([True, True, False, ["reward"]])
        self.adopt()

    def edit_categories(self):
        known = [ids[:1] for ids, declared in self.judges.values() if declared]
        self.settings["categories"] = self.chance.choice([[], *known])
        self.adopt()

    def run_a_model(self):
        self.bench.write({"evals/a/prompt.md": "Do it."})
        self.judges = self.judges or {"first": (["x"], True)}
        self.settings["models"] = MODELS[2:]
        self.adopt()

    def any_run(self):
        return self.chance.choice(sorted(self.results.list(), key=lambda run: run.position)).id

    def override(self):
        run, criterion = self.any_run(), self.chance.choice(IDS)
        if self.results.show(run).override_of(criterion):
            self.results.override(run, criterion, lift=True)
        else:
            self.results.override(run, criterion, self.chance.choice(VALUES), reason="Because")

    def select(self):
        shown = self.results.show(self.any_run())
        self.results.select(self.chance.choice([shown, *shown.judgments]).id)

    def remove_a_model(self):
        self.results.remove_models(self.chance.choice(MODELS))

    def revert(self):
        self.results.revert(self.chance.choice(self.points))

    def play(self, steps):
        """Yields the position after each move that changed anything."""
        moves = [self.import_, self.edit_judge, self.override] * 2 + [self.edit_judge, self.select]
        moves += [self.edit_imported_scores, self.edit_categories, self.run_a_model, self.adopt]
        moves += [self.remove_a_model, self.revert]
        for move in [self.import_, *self.chance.choices(moves, k=steps)]:
            files = dict(self.settings), dict(self.judges)
            try:
                move()
            except InputError:
                self.settings, self.judges = files
            if (position := self.results.scores().position) not in self.points:
                self.points.append(position)
                yield position


def printed(value):
    return "unresolved" if value is None else f"{value:g}"


def marks(page):
    found = re.findall(r'<span class="mark \w+">\S+ ([^<]+)</span>', page)
    return [printed(None if each == "unresolved" else float(each)) for each in found]


def figures(page):
    return re.findall(r"(?:[\d.]+–)?[\d.]+%", re.sub(r"<[^>]*>", " ", page))


class Outputs:
    """One point and category. `why` gives each score, and all else must agree with it."""

    def __init__(self, results, position, category):
        self.results, self.where = results, {"as_of": position, "category": category}
        self.card = results.scores(by="eval", **self.where)
        self.why = results.why(limit=None, **self.where)
        self.evals = {(e.eval, m.model): e for m in self.why.models for e in m.evals}
        self.scores, self.by_run = {}, defaultdict(dict)
        for key, trace in self.evals.items():
            for criterion in trace.criteria:
                for score in criterion.scores:
                    self.scores[*key, score.repetition, criterion.criterion] = score.value
                    self.by_run[score.eval_run][criterion.criterion] = score.value
        self.totals = {each.model: str(each) for each in self.card.models}

    def exported(self, format, **options):
        stream = io.BytesIO()
        assert self.results.export(format, stream, **self.where | options).scorecard.models == (
            self.card.models
        )
        return stream.getvalue().decode()

    def check_totals(self):
        assert [each.score for each in self.why.models] == self.card.models
        rows = {(r.name, m.model): m.bounds for r in self.card.rows for m in r.models if m.evals}
        assert rows == {key: trace.score.bounds for key, trace in self.evals.items()}
        for trace in (each for each in self.evals.values() if not each.score.unscored_evals):
            values = [score.value for each in trace.criteria for score in each.scores]
            self.check_bounds(trace.score, [[(0, 1) if v is None else (v, v) for v in values]])

    def check_bounds(self, score, evals):
        means = [100 * fmean(fmean(pair[i] for pair in each) for each in evals) for i in (0, 1)]
        assert means == pytest.approx([score.bounds.lower, score.bounds.upper])

    def check_runs(self):
        position, category = self.where.values()
        lines = {run["id"]: run for run in map(json.loads, self.exported("jsonl").splitlines())}
        for run in self.results.list(as_of=position):
            assert self.results.show(run.id, as_of=position).scores == run.scores
            expected = self.by_run.get(run.id, {})
            assert {name: run.scores.get(name) for name in expected} == expected
            counted = {name: value for name, value in run.scores.items() if name in expected}
            assert lines.get(run.id, {"scores": {}})["scores"] == counted
            assert category or counted == run.scores

    def check_csv(self):
        scores, bounds = {}, defaultdict(lambda: defaultdict(list))
        for row in csv.DictReader(io.StringIO(self.exported("csv"))):
            if row["criterion"]:
                key = row["eval"], row["model"], int(row["repetition"]), row["criterion"]
                scores[key] = float(row["score"]) if row["score"] else None
            bounds[row["model"]][row["eval"]].append((float(row["lower"]), float(row["upper"])))
        assert scores == self.scores
        for each in self.card.models:
            self.check_bounds(each, bounds[each.model].values())

    def check_junit(self):
        scores = {}
        for suite, total in zip(
            ElementTree.fromstring(self.exported("junit")), self.card.models, strict=True
        ):
            assert suite.find("properties/*[@name='score']").get("value") == str(total)
            assert (suite.get("errors") == "0") == (total.percentage is not None)
            for case in suite.iter("testcase"):
                if named := re.fullmatch(r"(\w+): (\w+), repetition (\d+)", case.get("name")):
                    message = case[0].get("message") if len(case) else "Scored 1"
                    value = None if message == "Unresolved" else float(message.split()[1])
                    scores[named[1], total.model, int(named[3]), named[2]] = value
        assert scores == self.scores

    def check_reports(self):
        markdown, page = self.exported("markdown"), self.exported("html", recordings=True)
        svg = self.exported("svg", chart="totals")
        for model, total in self.totals.items():
            assert f"| {model} | {total} |" in markdown
            assert f'<td>{model}</td><td class="figure">{total}</td>' in page
            assert f"{model}: {total}" in svg
        for note in self.card.notes:
            assert note in markdown.replace("`", "") and note in html.unescape(page)
        shown = {
            (name, model, int(repetition), criterion.lower()): value
            for name, model, repetition, body in re.findall(
                r"<summary>(\w+), (\S+), repetition (\d+)</summary>(.*?)</ul>", page, re.S
            )
            for criterion, value in re.findall(r"<strong>(\w+): (\S+)</strong>", body)
        }
        assert shown == {key: printed(value) for key, value in self.scores.items()}

    def check_bundle(self, path):
        position, category = self.where.values()
        self.results.export("bundle", path, as_of=position)
        with openeval.open(self.results.root, store=path) as bundle:
            card = bundle.scores(by="eval", category=category)
            assert (card.models, card.rows) == (self.card.models, self.card.rows)
            assert card.selections == self.card.selections
            assert bundle.list() == self.results.list(as_of=position)

    def check_viewer(self, viewer):
        card = json.loads(viewer.get("/scores.json", **self.where).body)
        ours = json.loads(strict_json(self.card))
        assert card["selections"] == ours["selections"]
        assert card["models"] == ours["models"]
        if not self.card.models:
            return
        known = [k for k in self.scores if not self.evals[k[:2]].score.unscored_evals]
        resolved = sum(self.scores[key] is not None for key in known)
        whole = all(each.percentage is not None for each in self.card.models)
        text = viewer.get("/", **self.where).text
        assert f"Criterion scores {resolved} {'all resolved' if whole else 'of'}" in text
        table = viewer.get("/evals", **self.where).html.partition("<tbody>")[2]
        assert figures(table) == [str(m) for r in self.card.rows for m in r.models if m.evals]
        for row in self.card.rows:
            page = viewer.get("/eval", id=row.name, **self.where).html
            for run, cells in re.findall(r'<tr class="">.*?id=(eval_\w+)(.*?)</tr>', page, re.S):
                expected = [printed(value) for value in self.by_run[run].values()]
                assert marks(cells) == expected
                panels = viewer.get("/run", id=run, **self.where).html.split("card verdict")[1:]
                assert [marks(p)[0] for p in panels if "not counted" not in p] == expected

    def check_diff(self, earlier):
        diff = self.results.diff(earlier.card.position, self.card.position)
        for side, outputs in (("before", earlier), ("after", self)):
            given = {m.model: getattr(m, side).bounds for m in diff.models if getattr(m, side)}
            assert given == {each.model: each.bounds for each in outputs.card.models}
        flipped = set()
        for flip in diff.flips:
            flipped.add(key := (flip.eval, flip.model, flip.repetition, flip.criterion))
            assert (flip.before.value, flip.after.value) == (earlier.scores[key], self.scores[key])
        for key in earlier.scores.keys() & self.scores.keys() - flipped:
            was, now = earlier.scores[key], self.scores[key]
            assert was == now or None in (was, now)

    def check(self, viewer):
        self.check_totals()
        self.check_runs()
        self.check_csv()
        self.check_junit()
        self.check_reports()
        self.check_viewer(viewer)


@pytest.mark.parametrize(
    "seed", [*range(2), *(pytest.param(n, marks=pytest.mark.long) for n in range(2, 40))]
)
def test_every_output_gives_the_same_scores(bench, server, tmp_path, seed):
    history, results, seen = History(bench, server, seed), bench.results, []
    with viewing(results) as viewer:
        for position in history.play(12):
            seen.append(now := Outputs(results, position, []))
            now.check(viewer)
            now.check_diff(history.chance.choice(seen[:-1] or seen))
        for position in history.chance.choices(history.points, k=2):
            categories = [row.name for row in results.scores(by="category", as_of=position).rows]
            past = Outputs(results, position, categories[:1])
            past.check(viewer)
            past.check_bundle(tmp_path / f"{position}.bundle")
    assert results.verify().problems == []
