"""A `judge.ts` and its imports, less comments, layout and criterion labels.

A migrated judge has only the modules of its source map. So that it equals the same judge on disk,
this also leaves out modules that hold only types, and files that the code has no means to read.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from openeval import InputError, Json
from openeval.plugins._shared.typescript.exports import exported_literal
from openeval.plugins._shared.typescript.imports import import_graph
from openeval.plugins._shared.typescript.tokens import END, Token
from openeval.unstable import content_digest, declared_criteria

_ENDED_BY_A_LINE = {"async", "break", "continue", "return", "throw", "yield"}


def essence(entry: str, files: Mapping[str, bytes]) -> Json:
    graph = import_graph(entry, files.get)
    modules = {path: tokens for path, tokens in graph.modules.items() if tokens is not None}
    if entry in modules:
        # A migrated judge may compute its criteria. Then all of its code counts.
        with suppress(InputError):
            modules[entry] = _without_labels(entry, modules)
    counted = files.keys() - graph.erased if graph.reads_files else graph.modules
    return {
        path: list(_meaning(modules[path])) if path in modules else content_digest(files[path])
        for path in sorted(counted)
    }


def _without_labels(entry: str, modules: Mapping[str, list[Token]]) -> list[Token]:
    """Return the entry's tokens, less its criteria's labels.

    Names count only if the code reads `criteria`, and weights if it also asks for `weight`.
    """
    tokens = modules[entry].copy()
    if table := exported_literal(tokens, "criteria"):
        mentions = sum(token.text == "criteria" for each in modules.values() for token in each)
        criteria = declared_criteria(table.value)
        names = {each.id: each.name for each in criteria}
        kept = ascii(names if mentions > 1 else sorted(names))
        weights = {each.id: each.weight for each in criteria if each.weight != 1}
        asked = sum(map(_weight_words, modules.values())) > _weight_words(tokens[table.span])
        if weights and asked and mentions > 1:
            kept += ascii(weights)
        tokens[table.span] = [Token("labels", kept, table.line, 0)]
    return tokens


def _weight_words(tokens: Sequence[Token]) -> int:
    return sum("weight" in (token.text, token.value) for token in tokens)


def _meaning(tokens: Sequence[Token]) -> Iterator[str]:
    for before, token, after in zip([END, *tokens], tokens, [*tokens[1:], END], strict=False):
        if token.text == "," and after.text in (")", "]", "}") and before.text not in (",", "["):
            continue
        # These are the places where a line break changes what the code does.
        is_sensitive = before.text in _ENDED_BY_A_LINE or token.text in ("++", "--")
        if is_sensitive and before.line != token.line and before.text not in (";", "{", "}"):
            yield "\n"
        yield f'"{token.value}"' if token.kind == "string" else token.text
