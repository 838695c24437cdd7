"""docs/api.md is made from the source's docstrings. Run this file to write it again."""

import ast
import inspect
import re
import subprocess
import sys
from importlib import import_module
from itertools import chain
from pathlib import Path

import openeval
from openeval import testing, unstable
from openeval.store.work.options import Filters, Options
from support.docstrings import documented

PROJECT = Path(__file__).resolve().parents[1]
PAGE = PROJECT / "docs" / "api.md"
INTRODUCTION = """\
# The Python API

This reference is generated from the code. It lists the names of `openeval.__all__`, which stay stable
from one release to the next, and then [`openeval.testing`](#openevaltesting). What only sandboxes,
executors and migrations need is in `openeval.unstable`, which any release may change.

The methods of `Results` are the [commands](commands.md), and their `**options` or `**filters` are
[these keywords](#options-of-work). A judge's `ctx` is a [`JudgeContext`](#judgecontext). A member
of a [plugin's](plugins.md) protocol is optional if it has a default, or says what happens without it.
"""


def definitions():
    """The stable names, in the order of the modules that define them."""
    for line in ast.parse(Path(openeval.__file__).with_suffix(".pyi").read_text()).body:
        if isinstance(line, ast.ImportFrom):
            source = Path(import_module(f"openeval.{line.module}").__file__).read_text()
            wanted = {each.name for each in line.names}
            yield from (each for each in documented(ast.parse(source).body) if each[0] in wanted)


def signature(node):
    if isinstance(node, ast.Assign | ast.AnnAssign):
        return re.sub(r"field\(default_factory=(\w+)\)", r"\1()", ast.unparse(node))
    result = f"{ast.unparse(node.returns)}".replace("'", "")
    if any("property" in ast.unparse(each) for each in node.decorator_list):
        return f"{node.name}: {result}"
    arguments = re.sub(r"^(self|cls)(, )?", "", ast.unparse(node.args))
    return (
        f"{'async ' * isinstance(node, ast.AsyncFunctionDef)}{node.name}({arguments}) -> {result}"
    )


def parameters(function, skipped=0):
    """Its parameters with their defaults, and without their types."""
    found = [*inspect.signature(function).parameters.values()][skipped:]
    return inspect.Signature([each.replace(annotation=each.empty) for each in found])


def own_members(kind):
    """Fields, methods, and the attributes that `__init__` documents."""
    (node,) = ast.parse(inspect.getsource(kind)).body
    for name, part, text in documented(node.body):
        if inspect.isfunction(value := vars(kind).get(name)) and not hasattr(part, "args"):
            yield name, f"`{name}{parameters(value, 1)}`: {' '.join(value.__doc__.split())}"
        elif name not in ("TYPE", "VERSION", "kind"):
            yield name, f"`{signature(part)}`" + (f": {' '.join(text.split())}" if text else "")
    for start in (each for each in node.body if getattr(each, "name", "") == "__init__"):
        for name, _, text in documented(start.body):
            if text and re.fullmatch(r"self\.[a-z]\w*", name):
                yield name, f"`{name[5:]}`: {' '.join(text.split())}"


def members(kind):
    """With those of its bases, but for the plumbing that `Results` inherits."""
    bases = [each for each in kind.__mro__[::-1] if each.__module__.startswith("openeval.")]
    found = (own_members(each) for each in ([kind] if kind is openeval.Results else bases))
    return "\n".join(f"- {line}" for line in dict(chain.from_iterable(found)).values())


def reference():
    parts = [INTRODUCTION.strip()]
    for name, node, text in definitions():
        parts.append(f"## {name}")
        if isinstance(node, ast.ClassDef):
            kind = getattr(openeval, name)
            base = f"A kind of `{kind.__base__.__name__}`." * issubclass(kind, Exception)
            parts += [text, base, members(kind)]
        else:
            parts += [f"`{signature(node)}`" if hasattr(node, "args") else "", text]
    parts += ["## Options of work", members(Filters), members(Options)]
    parts += ["## openeval.testing", testing.__doc__]
    for name in testing.__all__:
        value = getattr(testing, name)
        is_error = inspect.isclass(value) and issubclass(value, Exception)
        parts += [f"### {name}", "" if is_error else f"`{name}{parameters(value)}`"]
        parts.append(inspect.getdoc(value))
    return "\n\n".join(filter(None, parts)) + "\n"


def test_the_page_is_current():
    assert PAGE.read_text() == reference(), "run: make docs"


def test_the_stable_api_is_small_and_whole():
    assert sorted(name for name, _, text in definitions() if text) == sorted(openeval.__all__)
    assert len(openeval.__all__) <= 70 and not {*openeval.__all__} & {*unstable.__all__}
    assert all(
        getattr(module, name) is not None
        for module in (openeval, unstable)
        for name in module.__all__
    )
    assert {*dir(openeval)} == {*openeval.__all__, "__version__"}
    assert f'version = "{openeval.__version__}"' in (PROJECT / "pyproject.toml").read_text()


def test_importing_the_package_loads_nothing_of_it():
    code = (
        "import openeval, sys; print(*sorted(m for m in sys.modules if m.startswith('openeval')))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == [
        "openeval",
        "openeval.core",
    ]


def test_all_that_is_public_in_the_core_and_the_store_has_a_docstring():
    def missing(body):
        for name, node, text in documented(body):
            if hasattr(node, "body"):
                yield from [name] * (not text)
                yield from missing(node.body) if isinstance(node, ast.ClassDef) else ()

    paths = [path for top in ("core", "store") for path in (PROJECT / top).rglob("*.py")]
    assert [
        (path.name, name) for path in paths for name in missing(ast.parse(path.read_text()).body)
    ] == []


if __name__ == "__main__":
    PAGE.write_text(reference())
