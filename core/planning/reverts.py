"""A revert stands, part by part, until that part is edited on disk."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from operator import eq
from typing import TypeVar

from openeval.core.benchmark.definition import Definition, Folder, JudgeRef
from openeval.core.benchmark.own_criteria import whole_judge
from openeval.core.codec import Address
from openeval.core.planning.fingerprints import Fingerprints

Part = TypeVar("Part")

_SETTINGS = ("repetitions", "categories", "imported_scores")
_FOLDER_PARTS = ("prompt", "system", "turns", "cases", "environment", "limits")


@dataclass(frozen=True)
class RevertMerge:
    """The files on disk, with the parts that a revert still sets aside."""

    definition: Definition
    held: frozenset[Address] = frozenset()
    """Addresses in `definition` that the files on disk do not have."""
    notice: str | None = None


def merge_revert(
    restored: Definition, set_aside: Definition, disk: Definition, prints: Fingerprints
) -> RevertMerge:
    """Merge three ways: where `disk` is still as it was when set aside, `restored` stands."""
    held: list[str] = []
    three = (restored, set_aside, disk)

    def pick(what: str, sides: Sequence[Part], same: Callable[[Part, Part], bool] = eq) -> Part:
        ours, base, theirs = sides
        if same(base, theirs) and not same(ours, theirs):
            held.append(what)
            return ours
        return theirs

    def same_judge(*judges: JudgeRef | None) -> bool:
        first, second = ({c.id: c.weight for c in (j and j.criteria) or ()} for j in judges)
        versions = ([each.spec if each else None, None] for each in judges)
        return first == second and not prints.judge_change(*versions)

    folders = {}
    for name in {**disk.folders, **restored.folders}:
        sides = [each.folders.get(name, Folder()) for each in three]
        if name and name not in restored.folders.keys() & disk.folders.keys():
            # An eval that only one side has cannot be merged part by part.
            if whole := pick(name, [each.folders.get(name) for each in three]):
                folders[name] = whole
            continue
        where = f" of {name}" if name else ""
        by_kind = [{judge.kind: judge for judge in side.judges} for side in sides]
        judges = [
            pick(f"{kind}{where}", [side.get(kind) for side in by_kind], same_judge)
            for kind in {**by_kind[2], **by_kind[0]}
        ]
        parts = {
            part: pick(f"the {part}{where}", [getattr(side, part) for side in sides])
            for part in _FOLDER_PARTS
        }
        if parts["prompt"] and not parts["environment"]:
            parts |= {"environment": sides[2].environment, "limits": sides[2].limits}
        with_cases = sides[2 if parts["cases"] == sides[2].cases else 0]
        if sides[0].cases == sides[1].cases == sides[2].cases:
            column = pick(f"the criteria{where}", [side.criteria_column for side in sides])
            with_criteria = sides[2 if column == sides[2].criteria_column else 0]
        else:
            with_criteria = with_cases
        parts["criteria_column"] = with_criteria.criteria_column
        parts["case_criteria"] = with_criteria.case_criteria
        kinds = {whole_judge(judge.kind) for judge in judges if judge and judge.part}
        # How many parts a grader has follows from the cases.
        judges += [
            judge
            for judge in with_criteria.judges
            if judge.part and whole_judge(judge.kind) in kinds
            if all(judge.kind != other.kind for other in judges if other)
        ]
        parts |= {"cases_file": with_cases.cases_file, "stand_ins": with_cases.stand_ins}
        with_prompt = sides[2 if parts["prompt"] == sides[2].prompt else 0]
        parts["has_messages"] = with_cases.has_messages or with_prompt.has_messages
        folder = Folder(sides[2].name or sides[0].name, tuple(filter(None, judges)), **parts)
        if folder.judges or folder.prompt or folder.cases or not name:
            folders[name] = folder
    models = {
        model: setup
        for model in {**disk.models, **restored.models}
        if (setup := pick(model, [each.models.get(model) for each in three]))
    }
    settings = {name: pick(name, [getattr(each, name) for each in three]) for name in _SETTINGS}
    if not held:
        return RevertMerge(disk)
    notice = (
        f"The files disagree with a revert, which stands for: {', '.join(held[:8])}"
        f"{', …' if len(held) > 8 else ''}. `openeval checkout` writes the reverted files back; "
        "editing one ends the revert for it."
    )
    files = {
        path: address
        for path in {**disk.files, **restored.files}
        if (address := pick(path, [each.files.get(path) for each in three]))
    }
    merged = replace(disk, folders=folders, models=models, files=files, **settings)
    return RevertMerge(merged, _addresses(merged) - _addresses(disk), notice)


def _addresses(definition: Definition) -> frozenset[Address]:
    folders = definition.folders.values()
    return frozenset(
        [
            *definition.models.values(),
            *(judge.spec for judge in definition.all_judges()),
            *(
                part
                for f in folders
                for part in (f.prompt, f.system, f.cases, f.environment)
                if part
            ),
        ]
    )
