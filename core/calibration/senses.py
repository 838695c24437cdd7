"""Tells when an id has come to ask the opposite of what a person answered."""

from contextlib import suppress
from functools import cache

from openeval.core.benchmark.definition import Definition, JudgeRef
from openeval.core.benchmark.rubric import criterion_text
from openeval.core.codec import ReadBlob, address_of, decode_text, dumps, loads
from openeval.core.errors import InputError

_DIGEST_CHARS = 12


class Senses:
    """Gives the sense of each criterion that a definition's judges declare.

    A sense is `-` for a penalty and else `+`, and then a digest of the criterion's text: its name,
    what a rubric says below its heading, and the options of a plugin. Code is no text.
    """

    def __init__(self, definition: Definition, read_blob: ReadBlob) -> None:
        self._definition, self._read = definition, read_blob
        self._in_lineage = cache(self._find)

    def of(self, eval_id: str, criterion: str) -> str | None:
        """Return a criterion's sense, or None if no judge of the eval declares it."""
        return self._in_lineage(self._definition.lineage(eval_id), criterion)

    def reverses(self, sense: str | None, eval_id: str, criterion: str) -> bool:
        """Tell whether a criterion has both another sign and another text than in `sense`.

        One edit or several may lie between. Either change alone leaves the question the same.
        """
        now = self.of(eval_id, criterion)
        return bool(sense and now and sense[0] != now[0] and sense[1:] != now[1:])

    def _find(self, lineage: tuple[str, ...], criterion: str) -> str | None:
        for judge in self._definition.judges(lineage).values():
            for each in judge.criteria or ():
                if each.id == criterion:
                    digest = address_of(dumps([each.name, *self._texts(judge, criterion)]))
                    return ("-" if each.weight < 0 else "+") + digest[:_DIGEST_CHARS]
        return None

    def _texts(self, judge: JudgeRef, criterion: str) -> list[object]:
        spec = loads(self._read(judge.spec))
        entry = judge.model and spec.get("files", {}).get(spec.get("entry"))
        text = ""
        with suppress(InputError):  # Code need not read as a rubric.
            text = criterion_text(decode_text(self._read(entry)), criterion) if entry else ""
        return [text, spec.get("options", {})]
