"""A recording as a person needs it to label it, with no word of any judge."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from difflib import unified_diff
from itertools import takewhile
from typing import NamedTuple

from openeval.core.benchmark.evals import Catalog, Eval
from openeval.core.calibration.wordings import written_criteria
from openeval.core.codec import Json, ReadBlob
from openeval.core.events.payloads import EvalRun
from openeval.core.events.slots import EVALUATED
from openeval.core.recording.evidence import item_text
from openeval.core.recording.model import Message, NativeEvent, Recording, ToolCall
from openeval.core.recording.workspace import Workspace, is_gits_own
from openeval.core.text import as_text
from openeval.store.labels.case_values import named_values
from openeval.store.ledger.reader import Reader

_MOST_FILES = 50
_LARGEST_FILE = 200_000


class Part(NamedTuple):
    """A message, a tool call, a file's changes or a remark."""

    title: str
    text: str
    is_code: bool = False


@dataclass(frozen=True)
class Exhibit:
    """What the candidate was told, the values of its case, and all that it did."""

    prompt: list[Part]
    case: list[Part]
    work: list[Part]
    contexts: dict[str, tuple[str, ...]]
    """By id, the texts above each criterion in its case's tree."""


def exhibit_of(reader: Reader, catalog: Catalog, run: EvalRun) -> Exhibit:
    """Read an eval run's recording for labelling."""
    recording = Recording.decode(reader.blob(run.recording)) if run.recording else Recording()
    items = (each for each in recording.items if not isinstance(each, NativeEvent))
    parts = [_part(each) for each in items if item_text(each)]
    prompt = list(takewhile(lambda each: each.title in ("system", "user"), parts))
    work = parts[len(prompt) :]
    if recording.prompt and all(each.title != "user" for each in prompt):
        prompt.append(Part("user", recording.prompt))
    if not work or (recording.response and Part("assistant", recording.response) not in work):
        work.append(Part("assistant", recording.response))
    work += _files(Workspace(recording.workspace, reader.blob), recording.workspace)
    work += (Part("not captured", gap) for gap in recording.gaps)
    # That a run was stopped early is a judge's verdict.
    if run.state not in ("completed", "stopped"):
        work.append(Part("the run ended as", run.state.replace("_", " ")))
    data = shown_case(run, recording.data, catalog.eval(run.eval), reader.blob)
    case = [Part(key, as_text(value)) for key, value in data.items()]
    return Exhibit(
        prompt, case, work, {c.id: c.context for c in written_criteria(catalog, run.eval)}
    )


def shown_case(run: EvalRun, data: dict[str, Json], of: Eval, read: ReadBlob) -> Mapping[str, Json]:
    """Return the values of a run's case that a labeller is shown, given its recording's data."""
    # A run that we made holds its case's row. Any other holds what its source left there.
    is_ours = run.prompt or run.source == EVALUATED
    return of.candidates_row or (data if is_ours else named_values(data, of, read))


def _part(item: Message | ToolCall) -> Part:
    if isinstance(item, Message):
        return Part(item.role, item.text)
    return Part("tool call", item_text(item), is_code=True)


def _files(workspace: Workspace, revisions: Collection[str]) -> Iterator[Part]:
    changes = workspace.changes().items()
    changed = [(path, how) for path, how in changes if how != "unchanged" and not is_gits_own(path)]
    for path, how in changed[:_MOST_FILES]:
        title = f"file {path}" if how == "unknown" else f"{how} file {path}"
        yield Part(title, _changes(workspace, revisions, path), is_code=True)
    if rest := [path for path, _ in changed[_MOST_FILES:]]:
        yield Part("further files", "\n".join(rest), is_code=True)


def _changes(workspace: Workspace, revisions: Collection[str], path: str) -> str:
    sides = []
    for revision in ("initial", "final"):
        entry = workspace.entries(revision).get(path) if revision in revisions else None
        if entry and (entry.sha256 is None or entry.bytes > _LARGEST_FILE):
            return "(a link, too large, or not captured)"
        sides.append(workspace.text(path, revision) if entry else "")
    if any("\0" in each for each in sides):
        return "(binary)"
    before, after = (each.splitlines() for each in sides)
    return "\n".join([*unified_diff(before, after, lineterm="")][2:])
