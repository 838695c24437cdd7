"""The judges that `evaluate` is given, each in the shape of a judge plugin."""

import ast
import dis
import inspect
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from textwrap import dedent
from types import CodeType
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

JudgeFunction = Callable[[JudgeContext], Any]
Judges = JudgeFunction | Sequence[JudgeFunction] | Mapping[str, JudgeFunction | Mapping[str, Json]]

_LAMBDA = "score"
_SIMPLE = (str, bytes, int, float, tuple, list, dict, type(None))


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
        return [self.name, self.version, *([] if self.alias else _outline(self.function, set()))]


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


def _outline(value: Any, seen: set[int]) -> Iterator[str]:
    if isinstance(value, _SIMPLE):
        # A list may be one that the judge fills as it goes.
        yield "" if isinstance(value, list | dict) else repr(value)
    elif isinstance(value, CodeType):
        yield f"{value.co_code.hex()}{value.co_names}"
        for constant in value.co_consts:
            yield from _outline(constant, seen)
    elif inspect.isfunction(value) and id(value) not in seen:
        seen.add(id(value))
        used = [value.__code__, value.__defaults__]
        with suppress(ValueError):  # A closure's variable may have no value yet.
            named = inspect.getclosurevars(value)
            steps = dis.get_instructions(value)
            changed = {each.argval for each in steps if each.opname.startswith("STORE_")}
            outer = {**named.globals, **named.nonlocals}
            used += (outer[name] for name in sorted(outer.keys() - changed))
        for each in used:
            if not inspect.isfunction(each) or each.__module__ == value.__module__:
                yield from _outline(each, seen)
    elif inspect.ismethod(value):
        yield from (*_outline(value.__func__, seen), *_attributes(value.__self__, seen))
    elif hasattr(value, "func"):
        yield from (*_outline(value.func, seen), repr(getattr(value, "keywords", "")))
        yield from _outline(getattr(value, "args", None), seen)
    elif callable(value) and inspect.isfunction(method := type(value).__call__):
        yield from (*_outline(method, seen), *_attributes(value, seen))


def _attributes(instance: object, seen: set[int]) -> Iterator[str]:
    for each in getattr(instance, "__dict__", {}).values():
        yield from _outline(each, seen) if isinstance(each, _SIMPLE) else ()
