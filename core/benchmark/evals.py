"""The evals of a definition, with their cases, prompts and judges."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, lru_cache
from typing import NamedTuple

from openeval.core.benchmark.conversation import Conversation, conversation_of
from openeval.core.benchmark.definition import Definition, Folder, JudgeRef
from openeval.core.benchmark.own_criteria import OwnCriterion
from openeval.core.benchmark.stored_cases import StoredCases
from openeval.core.codec import (
    Address,
    Json,
    ReadBlob,
    address_of,
    decode_text,
    dumps,
    encode_text,
)

_EVALS_KEPT = 2048


class Eval(NamedTuple):
    """One eval, with its judges and its case."""

    id: str
    group: str
    lineage: tuple[str, ...]
    judges: dict[str, JudgeRef]
    folder: Folder | None = None
    """The folder that gives it a prompt. An eval that is only imported has none."""
    row: dict[str, Json] | None = None
    data: Address | None = None
    criteria_column: str | None = None
    own_criteria: tuple[OwnCriterion, ...] = ()

    @property
    def candidates_row(self) -> dict[str, Json] | None:
        """The row as a candidate may read it: less the criteria that it is graded by."""
        if not (self.row and self.criteria_column):
            return self.row
        return {k: v for k, v in self.row.items() if k.lower() != self.criteria_column.lower()}


class Catalog:
    """The evals of a definition, each resolved when it is first asked for."""

    def __init__(self, definition: Definition, read_blob: ReadBlob) -> None:
        self.definition = definition
        self._judges = cache(lambda lineage: _with_work(definition.judges(lineage)))
        self._cases = cache(lambda address: StoredCases(read_blob(address)))
        self._template = cache(lambda address: decode_text(read_blob(address)))
        self._recent = lru_cache(_EVALS_KEPT)(self._resolve)
        self._prompts = lru_cache(_EVALS_KEPT)(self._measure_prompt)

    def runnable(self) -> Iterator[Eval]:
        """Yield the evals that have a prompt and that the `categories` setting keeps."""
        for name, folder in self.definition.folders.items():
            if folder.prompt and self.definition.composes(name):
                if folder.cases:
                    ids = (f"{name}/{case}" for case in self._cases(folder.cases))
                    yield from map(self.eval, filter(self.definition.keeps, ids))
                else:
                    yield self.eval(name)

    def eval(self, eval_id: str) -> Eval:
        """Return the eval with this id, which may be one that was only imported."""
        return self._recent(eval_id)

    def row(self, eval_id: str) -> dict[str, Json] | None:
        """Return an eval's case, if the files have one. It is much quicker than `eval`."""
        for name in self.definition.lineage(eval_id):
            folder = self.definition.folders[name]
            if folder.cases:
                if row := self._cases(folder.cases).get(eval_id[len(name) + 1 :]):
                    return row
            elif folder.prompt:
                break
        return None

    def _resolve(self, eval_id: str) -> Eval:
        lineage = self.definition.lineage(eval_id)
        judges = self._judges(lineage)
        for name in lineage:
            folder = self.definition.folders[name]
            if folder.cases:
                if row := self._cases(folder.cases).get(eval_id[len(name) + 1 :]):
                    runs = folder if folder.prompt else None
                    data = address_of(dumps(row))
                    found = Eval(eval_id, name, lineage, judges, runs, row, data)
                    if folder.criteria_column:
                        found = self._with_own_criteria(found, folder)
                    return found
            elif folder.prompt:
                return Eval(eval_id, eval_id.rpartition("/")[0], lineage, judges, folder)
        return Eval(eval_id, "", lineage, judges)

    def _with_own_criteria(self, of: Eval, folder: Folder) -> Eval:
        """Give an eval its case's criteria, and have each grader declare its part of them."""
        own, judges = self.definition.own_criteria(of.id), self.definition.judges(of.lineage)
        for name, judge in judges.items():
            if judge.part and judge in folder.judges:
                part = (each for each in own if each.part == judge.part)
                judges[name] = replace(judge, criteria=(*(judge.criteria or ()), *part))
        if not any(judge.part for judge in folder.judges):
            judges = {name: replace(judge, offered=own) for name, judge in judges.items()}
        judges = _with_work(judges)
        return of._replace(judges=judges, criteria_column=folder.criteria_column, own_criteria=own)

    def conversation(self, of: Eval) -> Conversation:
        """Return all that an eval tells its candidate, filled with its case."""
        folder = of.folder
        assert folder is not None
        system = self._template(folder.system) if folder.system else ""
        template = self._template(folder.prompt)
        return conversation_of(template, of.row, system, folder.turns, folder.has_messages)

    def prompt(self, of: Eval) -> str:
        """Return an eval's conversation as the one text that is fingerprinted."""
        return self.conversation(of).text

    def version(self, of: Eval, model: str) -> list[Address | None]:
        """Return the inputs of the candidate's fingerprint, or none if the files do not run it."""
        if of.folder is None or model not in self.definition.models:
            return [None, None, None]
        return [self.definition.models[model], of.folder.environment, self._prompts(of.id)[0]]

    def prompt_length(self, of: Eval) -> int:
        """Return the length of `prompt`, without filling it again for each slot."""
        return self._prompts(of.id)[1]

    def _measure_prompt(self, eval_id: str) -> tuple[Address, int]:
        text = self.prompt(self.eval(eval_id))
        return address_of(encode_text(text)), len(text)


def _with_work(judges: dict[str, JudgeRef]) -> dict[str, JudgeRef]:
    """Leave out the graders of the parts that a case's list is too short to have."""
    return {name: j for name, j in judges.items() if j.criteria or j.tags or not j.part}
