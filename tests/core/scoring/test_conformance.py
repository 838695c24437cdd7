"""OpenEval's scoring cases, against our rules."""

import json
import re
from dataclasses import asdict

import pytest

from openeval.core.benchmark.criteria import CriterionDefinition, category_key, category_names
from openeval.core.benchmark.definition import Definition, Folder, JudgeRef
from openeval.core.benchmark.rubric import parse_rubric
from openeval.core.errors import InputError, OpenEvalError
from openeval.core.events.slots import Slot
from openeval.core.judging.judgment import Judgment, code_judgment, llm_judgment
from openeval.core.judging.llm.checks import require_decided
from openeval.core.models.cost import Cost
from openeval.core.models.types import ModelRef
from openeval.core.recording.evidence import Evidence
from openeval.core.recording.metrics import measure
from openeval.core.recording.model import Recording
from openeval.core.scoring.aggregate import Bounds, in_categories, leaders, scorer_of, total
from openeval.core.scoring.rows import ScoreRow, breakdown, categories_of
from openeval.core.scoring.scorecard import ranked
from openeval.core.scoring.tally import Tally
from openeval.plugins._shared.opencode_events import opencode_activity
from support.needs import shared

# Where we differ on purpose, the test that pins our behaviour.
DIFFERENT = {
    "rubric/hyphen-in-id": "test_rubric.py",
    "rubric/two-spaces": "test_rubric.py",
    "rubric/fenced-heading-counts": "test_rubric.py",
    "rubric/near-misses-ignored": "test_rubric.py",
    "rubric/categories-after-blank": "test_rubric.py",
    "rubric/categories-indented": "test_rubric.py",
    "code_output/bare-true": "test_python.py",
    "aggregation/stale-code-voids-rubric-scores": "test_planning.py",
    # These are rules about files, which no single function here decides.
    "aggregation/compose-no-match": "test_loading.py",
    "code_output/hybrid-collision": "test_python.py",
}


def rubric(given):
    parsed = parse_rubric(given["text"])
    return {
        "title": parsed.title,
        "criteria": [{"id": each.id, "name": each.name} for each in parsed.criteria],
        "categories": {c.id: list(c.categories) for c in parsed.criteria if c.categories},
        "judge_text": parsed.judge_text,
    }


def category_list(given):
    names = category_names(given["names"])
    return {"names": list(names), "keys": [category_key(name) for name in names]}


def scored(given):
    def declared(criteria):
        return tuple(
            CriterionDefinition(c["id"], c["id"], tuple(c.get("categories", ()))) for c in criteria
        )

    folders, tallies = {}, []
    for each in given["evals"]:
        judges, code = [], each.get("code")
        if "rubric" in each:
            judges.append(JudgeRef("", "judge.md", declared(each["rubric"])))
        if code:
            judges.append(JudgeRef("", "judge.py", declared(code.get("declared", ())) or None))
        folders[each["id"]] = Folder(judges=tuple(judges), prompt="prompt")
        by_model = {}
        for model in given.get("models", ["any/model"]):
            tally = Tally()
            selected = given.get("judgments", {}).get(model, {}).get(each["id"], [])
            for index in range(given.get("repetitions", 1)):
                judgment = selected[index] if index < len(selected) else None
                counts = judgment and (
                    not code or judgment.get("code_hash", code["hash"]) == code["hash"]
                )
                slot = Slot("run", {judge.kind: "j" for judge in judges} if counts else {})
                tally.add(slot, {"j": judgment["scores"] if counts else {}}, {}, 1)
            by_model[model] = tally.encode()
        tallies.append((each["id"], by_model))
    definition = Definition(folders=folders, categories=given.get("compose", []))
    return in_categories(scorer_of(definition)(tallies), given.get("select", []))


def aggregation(given):
    evals, models = scored(given), {}
    for model in given["models"]:
        score = total(model, evals)
        models[model] = {
            "percentage": score.percentage,
            "earned": None if score.percentage is None else score.percentage * score.evals / 100,
            "maximum": score.evals,
            "bounds": asdict(score.bounds),
            "unscored_evals": [each.eval for each in evals if each.cells[model].unscored],
            "components": [
                {"eval": each.eval, "criterion": c.criterion.id}
                | {
                    key: getattr(c, key)
                    for key in ("value", "scored", "expected", "passed", "scored_sum")
                }
                for each in evals
                for c in each.cells[model].components
            ],
        }
    return {"models": models}


def scorecard(given):
    evals = scored(given)
    totals = ranked(evals)
    models = [each.model for each in totals]
    rows = [ScoreRow(None, totals), *breakdown(evals, "category", models)]
    return {
        "models": models,
        "rows": [
            {"category": r.name, "cells": list(map(str, r.models)), "leaders": r.leaders}
            for r in rows
        ],
    }


def code_output(given):
    written = re.sub(r'\{"\$float": "(\w+)"\}', r"\1", json.dumps(given["output"]))
    evidence = Evidence(Recording(), None, None)
    code = code_judgment(json.loads(written), given.get("declared"), evidence)
    other = code_judgment({"scores": given.get("rubric_scores", {})}, None, evidence)
    both = Judgment(code.scores | other.scores)
    cited = {name: [{"kind": each.kind} for each in s.evidence] for name, s in code.scores.items()}
    return {"value": both.value, "scores": both.values, "evidence": cited}


def llm_submission(given):
    evidence = Evidence(Recording(response=given["response"]), None, None)
    judgment = llm_judgment({"scores": given["scores"]}, given["criteria"], evidence)
    if given.get("phase") == "early":
        require_decided(judgment)
    return {"value": judgment.value, "scores": judgment.values}


def metrics(given):
    calls = [(call["name"], call["status"]) for call in given["tools"]]
    return measure(opencode_activity(given["events"]), calls)


def cost_total(given):
    cost = Cost.total(
        Cost(c["usd"], c["reportedUSD"], c.get("unaccounted", 0)) for c in given["costs"]
    )
    known = {name: value for name, value in asdict(cost).items() if name != "at_least"}
    return known | {"complete": cost.usd is not None}


def model_ref(given):
    return dict(zip(("provider", "model", "variant"), ModelRef.parse(given["ref"]), strict=True))


KINDS = {
    "rubric": rubric,
    "category_list": category_list,
    "category_catalog": lambda given: {
        "catalog": [asdict(c) for c in categories_of(scored(given))]
    },
    "code_output": code_output,
    "llm_submission": llm_submission,
    "aggregation": aggregation,
    "scorecard": scorecard,
    "leaders": lambda given: {"leaders": leaders([Bounds(**each) for each in given["bounds"]])},
    "metrics": metrics,
    "cost_total": cost_total,
    "model_ref": model_ref,
}


def comparable(value, key=""):
    if isinstance(value, dict):
        return {re.sub("[A-Z]+", r"_\g<0>", k).lower(): comparable(v, k) for k, v in value.items()}
    if isinstance(value, list):
        ordered = (
            sorted(value, key=lambda c: (c["eval"], c["criterion"]))
            if key == "components"
            else value
        )
        return [comparable(each) for each in ordered]
    return round(value, 9) if isinstance(value, float) else value


@pytest.mark.parametrize("kind", KINDS)
def test_cases(kind):
    cases = json.loads(shared("fixtures/scoring-cases.json").read_text())["cases"]
    ours = [case for case in cases if case["kind"] == kind and case["id"] not in DIFFERENT]
    assert ours
    for case in ours:
        if "error" in case["expected"]:
            with pytest.raises(OpenEvalError):
                KINDS[kind](case["input"])
        else:
            assert comparable(KINDS[kind](case["input"])) == comparable(case["expected"]), case[
                "id"
            ]


def test_errors_carry_their_place():
    assert str(InputError("Wrong.", "judge.md", 3)) == "judge.md:3: Wrong."
