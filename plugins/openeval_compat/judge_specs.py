"""A source's rubrics and bundled code, as the specs that loading the unchanged files gives."""

import posixpath
from collections.abc import Iterable, Sequence

from openeval import Json, parse_json
from openeval.plugins._shared.typescript.settings import recorded_verification
from openeval.unstable import Address, Destination, JudgeSpec, compact, dumps, encode_text

RUBRIC, CODE = "judge.md", "judge.ts"


def rubric_spec(
    eval_id: str, rubric: str, criteria: Iterable[Json], model: str, into: Destination
) -> Address:
    entry = f"evals/{eval_id}/{RUBRIC}"
    spec = JudgeSpec(
        RUBRIC,
        entry,
        {entry: into.put(encode_text(rubric))},
        [each["id"] for each in criteria],
        model=model,
        model_settings=into.model_settings(model),
    )
    return into.put(dumps(compact(spec)))


def code_spec(
    eval_id: str, holder: Json, verification: Json, trees: Sequence[str], into: Destination
) -> Address:
    """Store the spec of a `judge.ts`, and return its address.

    `holder` has `code` and `codeCriteria`: it is an eval, or the input of a judge run.

    OpenEval never recorded the files that a judge reads as it runs. Those that are there today
    stand in for them, so the work is current now and a later edit still outdates it.
    """
    entry, declared = f"evals/{eval_id}/{CODE}", holder.get("codeCriteria")
    sources = {
        path: into.put(encode_text(text)) for path, text in sources_of(holder["code"], entry)
    }
    spec = JudgeSpec(
        CODE,
        entry,
        dict(sorted((into.judge_files(eval_id, CODE, trees) | sources).items())),
        [each["id"] for each in declared] if declared else None,
        verification=recorded_verification(verification or {}),
    )
    return into.put(dumps(compact(spec)))


def sources_of(code: Json, entry: str) -> list[tuple[str, str]]:
    """The user's own files in a bundle, by path in the benchmark."""
    mapped = parse_json(code.get("sourceMap") or "{}", f"the source map of {entry}")
    pairs = zip(mapped.get("sources", ()), mapped.get("sourcesContent", ()), strict=False)
    # Paths count from wherever the bundler ran, so they are placed by the judge's own file.
    root = "/_" * 32
    texts = {
        posixpath.normpath(posixpath.join(root, path.replace("\\", "/"))): text
        for path, text in pairs
        if text is not None and "node_modules" not in path
    }
    named = [path for path in texts if path.endswith(f"/{entry}")]
    named = named or [path for path in texts if posixpath.basename(path) == CODE]
    if not named:
        return [(entry, code["source"])]
    there, here = posixpath.dirname(named[-1]), posixpath.dirname(entry)
    return [
        (posixpath.normpath(posixpath.join(here, posixpath.relpath(path, there))), text)
        for path, text in texts.items()
    ]
