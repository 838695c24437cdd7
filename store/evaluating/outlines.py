"""Describes a function by its code and constants, so that an edit is noticed without its source."""

import dis
import inspect
import re
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType, FunctionType
from typing import Any

_CONSTANT = (str, bytes, int, float, re.Pattern, type(None))


def outline_of(function: object) -> list[str]:
    """Return texts that change with a callable's code, defaults and the constants that it reads.

    It follows the functions of the same module. It leaves out lists, dicts and sets that are not
    written in the code itself, since a judge may fill one as it goes.
    """
    return list(_outline(function, set()))


def _outline(value: Any, seen: set[int]) -> Iterator[str]:
    if isinstance(value, _CONSTANT):
        # The text of a pattern is cut short.
        yield repr((value.pattern, value.flags) if isinstance(value, re.Pattern) else value)
    elif isinstance(value, frozenset):
        yield repr(sorted(map(outline_of, value)))
    elif isinstance(value, tuple):
        yield repr(value)
    elif isinstance(value, CodeType):
        yield f"{value.co_code.hex()}{value.co_names}"
        for constant in value.co_consts:
            yield from _outline(constant, seen)
    elif inspect.isfunction(value):
        if id(value) not in seen:
            seen.add(id(value))
            for each in _used_by(value):
                if not inspect.isfunction(each) or each.__module__ == value.__module__:
                    yield from _outline(each, seen)
    elif inspect.ismethod(value):
        yield from (*_outline(value.__func__, seen), *_attributes(value.__self__, seen))
    elif hasattr(value, "func"):
        yield from (*_outline(value.func, seen), repr(getattr(value, "keywords", "")))
        yield from _outline(getattr(value, "args", None), seen)
    elif callable(value) and inspect.isfunction(method := type(value).__call__):
        yield from (*_outline(method, seen), *_attributes(value, seen))
    elif inspect.isfunction(wrapped := getattr(value, "__wrapped__", None)):
        yield from _outline(wrapped, seen)


def _used_by(function: FunctionType) -> Iterator[object]:
    """Yield a function's code and defaults, and the outer variables that it only reads."""
    code = function.__code__
    yield from (code, function.__defaults__, *(function.__kwdefaults__ or {}).values())
    steps = list(_steps(code))
    read = {each.argval for each in steps if each.opname == "LOAD_GLOBAL"}
    outer = {name: function.__globals__[name] for name in read & function.__globals__.keys()}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # It may have no value yet.
            outer[name] = cell.cell_contents
    changed = {each.argval for each in steps if each.opname in ("STORE_GLOBAL", "STORE_DEREF")}
    yield from (outer[name] for name in sorted(outer.keys() - changed))


def _steps(code: CodeType) -> Iterator[dis.Instruction]:
    """Yield some code's instructions, with those of its inner functions and comprehensions."""
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _steps(constant)


def _attributes(instance: object, seen: set[int]) -> Iterator[str]:
    for each in getattr(instance, "__dict__", {}).values():
        if isinstance(each, (*_CONSTANT, tuple, frozenset)):
            yield from _outline(each, seen)
