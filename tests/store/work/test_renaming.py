"""A rename changes no score and costs no call, also where a name or an id comes back."""

import os
import random

import pytest

from support.model_server import says, submits

RUBRIC = "## Criterion: fits — Fits\n\nPass if it fits.\n"


class Quiz:
    """One case, whose folder and id can change. The judge gives each judgment another score."""

    def __init__(self, bench, server):
        self.bench, self.server, self.results = bench, server, bench.results
        self.folder, values = "e", iter(range(99, 0, -1))
        server.candidate = lambda request: says(f"Answer {next(values)}")
        server.judge = lambda request: submits(request, next(values) / 100)
        bench.settings(server, 'models = ["local/small"]\nrepetitions = 1')
        bench.write({"evals/e/prompt.md": "{{q}}", "judge.md": RUBRIC})
        bench.write({"evals/e/cases.csv": "id,q\n1,One?\n2,Two?"}).results.run()

    def selected(self):
        runs = (self.results.show(each.id) for each in self.results.list(selected=True))
        return {run.prompt: run for run in runs}

    def scores(self):
        return {prompt: (run.response.text, run.scores) for prompt, run in self.selected().items()}

    def changes_nothing(self, edit):
        before, _ = self.scores(), self.server.take()
        edit()
        report = self.results.run()
        assert report.ok and not any("stop counting" in each for each in report.notices)
        assert (self.scores(), self.server.take()) == (before, (0, 0))
        assert self.results.plan().work == []

    def move(self, name):
        os.rename(self.bench.root / "evals" / self.folder, self.bench.root / "evals" / name)
        self.folder = name

    def rename(self, name):
        self.changes_nothing(lambda: self.move(name))

    def renumber(self, one, two):
        cases = {f"evals/{self.folder}/cases.csv": f"id,q\n{one},One?\n{two},Two?"}
        self.changes_nothing(lambda: self.bench.write(cases))

    def override(self, value=0):
        self.results.override(self.selected()["One?"].id, "fits", value, reason="Wrong.")

    def rejudge(self):
        self.results.rejudge(force=True)

    def retry(self):
        self.results.retry(self.selected()["One?"].id, force=True)


@pytest.fixture
def quiz(bench, server):
    return Quiz(bench, server)


@pytest.mark.parametrize("last", ["e", "g"])
@pytest.mark.parametrize("choice", [Quiz.override, Quiz.rejudge, Quiz.retry])
def test_a_choice_under_one_name_outlasts_the_next_rename(quiz, choice, last):
    quiz.rename("f")
    choice(quiz)
    quiz.rename(last)
    assert quiz.results.verify().ok


def test_a_choice_outlasts_swapping_two_ids_back(quiz):
    quiz.renumber(2, 1)
    quiz.override()
    quiz.renumber(1, 2)


def test_a_judgment_from_two_names_ago_is_not_bought_again(quiz):
    first = quiz.scores()
    quiz.move("f")
    quiz.bench.write({"judge.md": f"{RUBRIC}Be strict."}).results.run()
    quiz.rename("e")
    quiz.bench.write({"judge.md": RUBRIC}).results.run()
    assert (quiz.scores(), quiz.server.take()) == (first, (0, 0))


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(n, marks=pytest.mark.long) for n in range(2, 30))]
)
def test_no_history_of_names_changes_a_score(quiz, seed):
    chance = random.Random(seed)
    choices = [lambda: quiz.override(chance.random()), quiz.rejudge, quiz.retry, lambda: None]
    for _ in range(8):
        chance.choice(choices)()
        if chance.random() < 0.5:
            quiz.rename(chance.choice("efg"))
        else:
            quiz.renumber(*chance.sample([1, 2, 3], 2))
