"""Names the evals of a file's rows, so that neither their order nor another row matters."""

import re
from sys import intern
from typing import NamedTuple

from openeval import ImportOptions, Json, as_text
from openeval.plugins.importers.promptfoo.names import slug
from openeval.plugins.importers.rows.files import RowFile
from openeval.plugins.importers.rows.layouts import Layout
from openeval.unstable import address_of, encode_text

_GROUP = re.compile(r"[\w.:@/+-]+( [\w.:@/+-]+){0,2}")
_LONGEST_GROUP = 80
_EVAL_IDS = ("task_id", "doc_id", "custom_id", "recordId", "key")
"""These always name an eval, and never just a row."""


class Question(NamedTuple):
    """What a row says of its eval."""

    group: str
    id: str
    words: str
    """The first of its prompt."""
    digest: str
    """Of its prompt. Empty if it has none."""


def question_of(group: Json, id: str, asked: list[str]) -> Question:
    """Return a row's question. A `task` column may hold a whole prompt, which is no group."""
    name = "" if group is None else as_text(group).strip()
    is_name = len(name) <= _LONGEST_GROUP and _GROUP.fullmatch(name)
    text = "\n".join(each.strip().replace("\r\n", "\n") for each in asked)
    digest = address_of(encode_text(text))[:10] if text else ""
    return Question(name if is_name else "", id, slug(text), digest)


class EvalNames:
    """The names of one file's evals. `add` every row and `finish`, before asking for a `name`."""

    def __init__(self, layout: Layout, options: ImportOptions, file: RowFile) -> None:
        self._layout, self._task = layout, options.task
        self._is_eval_id = next(filter(file.has, layout.id), None) in _EVAL_IDS
        # A simulated user asks something else in each trial.
        has_trials = file.has(options.trial_field or "trial")
        is_agentic = self._is_eval_id and not layout.prompt
        self._is_id_final = bool(options.task_field) or has_trials or is_agentic
        # These hold hashes, since a file may have very many rows.
        self._asked: dict[int, int] = {}
        """A group, an id and a model → the first prompt under them."""
        self._id_models: dict[int, str] = {}
        self._prompt_models: dict[int, str] = {}
        self._reused: set[int] = set()
        self._groups: set[str] = set()
        self._models_share_ids = self._models_share_prompts = False

    def add(self, question: Question, model: str) -> None:
        """Take note of one row."""
        self._groups.add(question.group)
        if not question.id or not question.digest:
            return
        id, prompt, model = hash(question[:2]), hash(question.digest), intern(model)
        if self._asked.setdefault(hash((id, model)), prompt) != prompt:
            self._reused.add(id)
        if model:  # A failed row may name none.
            self._models_share_ids |= self._id_models.setdefault(id, model) != model
            self._models_share_prompts |= self._prompt_models.setdefault(prompt, model) != model

    def finish(self) -> None:
        """Free what only `add` needs."""
        self._asked, self._id_models, self._prompt_models = {}, {}, {}

    def name(self, question: Question) -> tuple[str, str]:
        """Return the group and the id of a row's eval."""
        group, id, words, digest = question
        is_reused = hash(question[:2]) in self._reused
        if self._task:
            group = f"{self._task}/{group}" if group and len(self._groups) > 1 else self._task
        if id and digest and not self._is_id_final:
            # A bare number is also the id of another question in another file.
            is_bare = id.isdecimal() and not group and not self._is_eval_id
            if self._models_share_prompts and not (self._models_share_ids or self._is_eval_id):
                id = ""  # It names the row, or the request.
            elif is_reused or is_bare:
                id = f"{id}-{digest}"
        if not id:
            group, id = group or self._layout.name, f"{words}-{digest}".strip("-")
        elif self._layout.is_grouped:
            group = group or self._layout.name
        if not id:
            return group, ""
        return (group.partition("/")[0], f"{group}/{id}") if group else (id.rpartition("/")[0], id)
