"""The judges that `evaluate` is given, each in the shape of a judge plugin."""

import ast
import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from textwrap import dedent
from typing import Any

from openeval.core.benchmark.contracts import JudgeSettings
from openeval.core.benchmark.criteria import (
    CriterionDefinition,
    checked_weight,
    declared_criteria,
    scaled,
)
from openeval.core.benchmark.judge_names import criterion_ids
from openeval.core.benchmark.returned_tags import returned_tags
from openeval.core.benchmark.tags import ReturnedTags
from openeval.core.codec import Json
from openeval.core.errors import InputError
from openeval.core.extensions.members import member
from openeval.core.extensions.registry import Registry
from openeval.core.judging.context import JudgeContext
from openeval.core.judging.judge import Judge
from openeval.store.evaluating.outlines import outline_of

JudgeFunction = Callable[[JudgeContext], Any]
Judges = JudgeFunction | Sequence[JudgeFunction] | Mapping[str, JudgeFunction | Mapping[str, Json]]

_LAMBDA = "score"


@dataclass
class FunctionJudge(Judge):
    """A function of `ctx`. A single score that it returns takes its name."""

    name: str
    function: JudgeFunction
    version: str = ""
    alias: str | None = None
    """For a plugin's judge, the name that its criteria take."""
    declared: tuple[CriterionDefinition, ...] = ()
    """Those that a plugin declares, under their own ids."""

    def own_ids(self, ids: Collection[str]) -> list[str]:
        """Return the ids under which it scores some criteria, before they take its alias."""
        if self.alias is None:
            return list(ids)
        renaming = criterion_ids(self.alias, [each.id for each in self.declared])
        return [own for own, name in renaming.items() if name in ids]

    def judge(self, ctx: JudgeContext, options: Mapping[str, Json]) -> Any:
        """Call the function, and return its result, which may have to be awaited."""
        return self.function(ctx)

    def result_of(self, returned: Any) -> Json:
        """Return what the function gave, as `judge.py` would have given it."""
        if isinstance(returned, Mapping) and ("scores" in returned or _is_tags(returned)):
            return returned
        if isinstance(returned, Mapping) and "value" not in returned:
            raise InputError('Return one score, or {"scores": {id: value}}.')
        if isinstance(returned, Mapping) and "tags" in returned:
            score = {key: each for key, each in returned.items() if key != "tags"}
            bare = score["value"] if len(score) == 1 else score
            return {"scores": {self.name: bare}, "tags": returned["tags"]}
        return {"scores": {self.name: returned}}

    def returned_tags(self) -> ReturnedTags:
        """Return the tags that its source shows, if that can be read."""
        try:
            (written,) = ast.parse(dedent(inspect.getsource(self.function))).body
        except (OSError, TypeError, SyntaxError, ValueError):
            return ReturnedTags()
        return returned_tags(written)

    def outline(self) -> list[str]:
        """Return what shows of its code, so that an edit is noticed even under one `version`."""
        return [self.name, self.version, *([] if self.alias else outline_of(self.function))]


def _is_tags(returned: Mapping[str, Any]) -> bool:
    return "value" not in returned and isinstance(returned.get("tags"), Mapping)


def function_judges(given: Judges, registry: Callable[[], Registry]) -> list[FunctionJudge]:
    """Name each judge, or raise `InputError`."""
    if isinstance(given, Mapping):
        judges = [
            _from_plugin(name, each, registry())
            if isinstance(each, Mapping)
            else FunctionJudge(name, each)
            for name, each in given.items()
        ]
    else:
        functions = [given] if callable(given) or isinstance(given, str) else given
        judges = [FunctionJudge(_name(each), each) for each in functions]
    names = [each.name for each in judges]
    for each in judges:
        if not callable(each.function):
            raise InputError(f"A judge must be a function of `ctx`, and is {each.function!r:.80}.")
        if names.count(each.name) > 1:
            raise InputError(
                f"Two judges are named '{each.name}'. Name them, as in judges={{'short': …}}."
            )
    if names:
        declared_criteria({name: {} for name in names})
    return judges


def _from_plugin(name: str, table: Mapping[str, Json], registry: Registry) -> FunctionJudge:
    """Make a judge of a table such as `[judges.NAME]` has."""
    options = dict(table)
    plugin = registry.get("judges", options.pop("use", name))
    if "model" in options and member(plugin, JudgeSettings, "needs_model")(options):
        raise InputError(f"The judge '{name}' cannot name a model here. Give it as `judge_model`.")
    weight = checked_weight(options.pop("weight", 1), f"'{name}'")
    declared = member(plugin, JudgeSettings, "criteria")(options)
    criteria = scaled(None if declared is None else declared_criteria(declared), weight) or ()
    version = f"{plugin.name} {plugin.version} {options!r}"
    return FunctionJudge(name, lambda ctx: plugin.judge(ctx, options), version, name, criteria)


def _name(function: Any) -> str:
    inner = getattr(function, "func", function)
    name: str = getattr(inner, "__name__", type(inner).__name__)
    return _LAMBDA if name == "<lambda>" else name.strip("_").lower()
