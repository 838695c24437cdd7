"""Whether two outlines are versions of one benchmark."""

from dataclasses import replace

from openeval.store.homes.outline import Outline, Task

STARTER_NAME, STARTER_EVAL = "sql-starter", "ask-dialect"
"""Every benchmark from `openeval init` begins with these, so they show no kinship."""


def resembles(ours: Outline, theirs: Outline) -> bool:
    """Tell whether two benchmarks have anything in common."""
    return ours.name == theirs.name or bool(
        ours.files & theirs.files or _shared_evals(ours, theirs)
    )


def likeness(ours: Outline, theirs: Outline) -> tuple[float, bool, int]:
    """Return a key that sorts benchmarks by how much they are like ours."""
    return _shared_evals(ours, theirs), ours.name == theirs.name, len(ours.files & theirs.files)


def is_checkout(ours: Outline, theirs: Outline) -> bool:
    """Tell whether a folder is another checkout of a benchmark, perhaps with some edits."""
    same_name = ours.name == theirs.name != STARTER_NAME
    named_alike = same_name and ours.is_named
    if ours.is_named and ours.name != theirs.name:
        # Only the file that holds the name may differ, and there must be paid work to keep.
        return len(ours.files - theirs.files) <= 1 and _repeats_calls(ours, theirs)
    if ours.name == STARTER_NAME:
        if ours.tasks.keys() | theirs.tasks.keys() == {STARTER_EVAL}:
            return _repeats_calls(ours, theirs)
        ours, theirs = _without_starter(ours), _without_starter(theirs)
    if not ours.tasks or not theirs.tasks:
        same_logs = not ours.logs or not theirs.logs or bool(ours.logs & theirs.logs)
        alike = ours.files == theirs.files or bool(ours.logs & theirs.logs and same_name)
        return named_alike or (ours.tasks == theirs.tasks and same_logs and alike)
    if ours.models and theirs.models and not ours.models & theirs.models and not same_name:
        return False
    shared = _shared_evals(ours, theirs)
    return shared > 0.5 or (same_name and shared == 0.5) or (named_alike and shared > 0)


def has_same_evals(ours: Outline, theirs: Outline) -> bool:
    """Tell whether a folder differs from a benchmark by its models or its wording, but not both."""
    if ours.name != theirs.name and (ours.is_named or not ours.tasks):
        return False
    same_ids = ours.tasks.keys() == theirs.tasks.keys()
    return ours.tasks == theirs.tasks or (
        same_ids and bool(ours.files & theirs.files) and ours.models == theirs.models
    )


def _repeats_calls(ours: Outline, theirs: Outline) -> bool:
    return bool(ours.models & theirs.models) and _shared_evals(ours, theirs) == 1


def _without_starter(outline: Outline) -> Outline:
    return replace(outline, tasks={k: v for k, v in outline.tasks.items() if k != STARTER_EVAL})


def _shared_evals(ours: Outline, theirs: Outline) -> float:
    """Return the share of the smaller one's evals that the other has. A rewritten one is half."""
    few, many = sorted((ours.tasks, theirs.tasks), key=len)
    by_prompt: dict[str | None, list[Task]] = {}
    for task in many.values():
        by_prompt.setdefault(task.prompt, []).append(task)
    total = 0.0
    for name, task in few.items():
        others = [*by_prompt.get(task.prompt, ()), *([many[name]] if name in many else ())]
        total += 1 if any(_asks_the_same(task, each) for each in others) else (name in many) / 2
    return total / len(few) if few else 0


def _asks_the_same(ours: Task, theirs: Task) -> bool:
    if ours.cases and theirs.cases:
        return 2 * len(ours.cases & theirs.cases) > min(len(ours.cases), len(theirs.cases))
    return ours.prompt == theirs.prompt
