"""A source's definitions and inputs, such that unchanged work is current under our fingerprints."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable
from pathlib import PureWindowsPath
from typing import NamedTuple

from openeval import Json
from openeval.plugins._shared.typescript.settings import recorded_image
from openeval.plugins.openeval_compat.environments import Environments, tree_names
from openeval.plugins.openeval_compat.judge_specs import (
    CODE,
    RUBRIC,
    code_spec,
    rubric_spec,
    sources_of,
)
from openeval.plugins.openeval_compat.source import SourceStore
from openeval.unstable import (
    Address,
    CriterionDefinition,
    Definition,
    Destination,
    Folder,
    JudgeRef,
    address_of,
    clean_id,
    dumps,
    encode_text,
    one_line,
)

AGENT = "opencode"
_HEADING = re.compile(r"^## Criterion: ([a-z][a-z0-9_]*)[^\r\n]*(?=(\r?\n)?)", re.MULTILINE)


class _Period(NamedTuple):
    """The settings under which a model's candidates ran, from `start` on."""

    start: str
    candidate: Json
    image: str | None


class Definitions:
    """An eval run records only hashes of some inputs. Its revision has the inputs themselves."""

    def __init__(self, source: SourceStore, into: Destination, present: Json) -> None:
        self._into, self._declared_only = into, source.schema < 5
        from_windows = bool(PureWindowsPath(present["definition"].get("directory", "")).drive)
        self._environments = Environments(source.folder, into, from_windows)
        self._made: dict[Address, Address] = {}
        self._settings: dict[tuple[str, str], Json] = {}
        self._trees: dict[str, list[str]] = {}
        self._periods: defaultdict[str, list[_Period]] = defaultdict(list)
        for revision in source.records("revisions"):
            self._learn(revision.value)
        self._learn(present)
        for periods in self._periods.values():
            periods.sort(key=lambda period: period.start)

    def _learn(self, benchmark: Json) -> None:
        definition = benchmark["definition"]
        for each in definition["evals"]:
            self._settings[each["id"], each["sourceHash"]] = each["settings"]
            self._trees[each["id"]] = tree_names(each["settings"])
        image = recorded_image(definition["container"])
        period = _Period(benchmark["updatedAt"], definition["candidate"], image)
        for model in definition["models"]:
            self._periods[model].append(period)

    def definition(self, benchmark: Json) -> Definition:
        given, folders = benchmark["definition"], {"": Folder()}
        files: dict[str, Address] = {}
        for each in given["evals"]:
            folders[clean_id(each["id"])] = self._folder(given, each)
            files |= self._files(each)
        return Definition(
            given["name"],
            given.get("suite"),
            {clean_id(model): self._setup(model, given["candidate"]) for model in given["models"]},
            given["repetitions"],
            given.get("categories") or [],
            declared_only=self._declared_only,
            folders=folders,
            files=files,
            migrated_names=_model_names(benchmark),
        )

    def candidate(self, run: Json) -> tuple[Address, Address]:
        """The setup and the environment of an eval run."""
        given = run["input"]
        periods = self._periods.get(given["model"]) or [_Period("", {}, None)]
        later = bisect_right(periods, run["startedAt"], key=lambda period: period.start)
        _, candidate, image = periods[max(later - 1, 0)]
        environment = self._environment(given["evalId"], given["sourceHash"], image)
        return self._setup(given["model"], candidate), environment

    def rubric(self, eval_id: str, rubric: str, criteria: Json, model: str) -> Address:
        return self._once(
            [RUBRIC, eval_id, rubric, criteria, model],
            lambda: rubric_spec(eval_id, rubric, criteria, model, self._into),
        )

    def code(self, eval_id: str, holder: Json, verification: Json) -> Address:
        trees = self._trees.get(eval_id, ())
        return self._once(
            [CODE, eval_id, holder["code"], holder.get("codeCriteria"), verification],
            lambda: code_spec(eval_id, holder, verification, trees, self._into),
        )

    def _setup(self, model: str, candidate: Json) -> Address:
        table = {"providers": candidate["providers"]} if candidate.get("providers") else {}
        return self._once([AGENT, model, table], lambda: self._into.setup(model, AGENT, table))

    def _environment(self, eval_id: str, source_hash: str, image: str | None) -> Address:
        settings = self._settings.get((eval_id, source_hash), {})
        return self._once(
            ["environment", eval_id, source_hash, image],
            lambda: self._environments.address(eval_id, source_hash, settings, image),
        )

    def _once(self, inputs: Json, make: Callable[[], Address]) -> Address:
        if (key := address_of(dumps(inputs))) not in self._made:
            self._made[key] = make()
        return self._made[key]

    def _folder(self, given: Json, each: Json) -> Folder:
        judges, model = [], given["judge"].get("model")
        if each["judge"]:
            spec = self.rubric(each["id"], each["judge"], each["criteria"], model)
            judges.append(JudgeRef(spec, RUBRIC, _criteria(each, "criteria"), model))
        if each.get("code"):
            spec = self.code(each["id"], each, given["judge"].get("verification"))
            judges.append(JudgeRef(spec, CODE, _criteria(each, "codeCriteria") or None))
        image = recorded_image(given["container"])
        return Folder(
            each["name"],
            tuple(judges),
            self._into.put(encode_text(each["prompt"])),
            environment=self._environment(each["id"], each["sourceHash"], image),
            limits=limits_of(given["candidate"] | (each["settings"].get("candidate") or {})),
        )

    def _files(self, each: Json) -> dict[str, Address]:
        """Those that the source holds enough of to write back."""
        home = f"evals/{each['id']}"
        texts = {f"{home}/prompt.md": each["prompt"]}
        if each["judge"]:
            texts[f"{home}/{RUBRIC}"] = _with_categories(
                each["judge"], each.get("categories") or {}
            )
        if each.get("code"):
            entry = f"{home}/{CODE}"
            texts[entry] = dict(sources_of(each["code"], entry))[entry]
        return {path: self._into.put(encode_text(text)) for path, text in texts.items()}


def limits_of(given: Json) -> dict[str, float]:
    limits = {"timeout_s": given["timeoutMs"] / 1000}
    return limits | ({"max_cost_usd": given["maxCostUSD"]} if given.get("maxCostUSD") else {})


def _model_names(benchmark: Json) -> dict[str, str]:
    names = (benchmark.get("modelNames") or {}).items()
    lines = {clean_id(model): one_line(name) for model, name in names if isinstance(name, str)}
    return {model: name for model, name in lines.items() if name}


def _criteria(each: Json, key: str) -> tuple[CriterionDefinition, ...]:
    categories = each.get("categories") or {}
    return tuple(
        CriterionDefinition(one["id"], one["name"], tuple(categories.get(one["id"], ())))
        for one in each.get(key) or ()
    )


def _with_categories(rubric: str, categories: Json) -> str:
    def restored(heading: re.Match[str]) -> str:
        names, line_end = categories.get(heading[1]), heading[2] or "\n"
        return f"{heading[0]}{line_end}Categories: {', '.join(names)}" if names else heading[0]

    return _HEADING.sub(restored, rubric)
