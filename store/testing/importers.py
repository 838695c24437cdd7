"""Runs an importer on a sample of its format, whole and damaged."""

import shutil
from collections.abc import Iterator
from os import PathLike
from pathlib import Path

from openeval.core.errors import InputError
from openeval.core.importing.records import ImportedRun, Importer, ImportOptions
from openeval.core.recording.file_trees import files_under
from openeval.core.text import head_of
from openeval.store.testing.checks import contents, must_work, require, scratch_results

_UNRELATED = {
    "empty.json": b"",
    "list.json": b"[1, null]",
    "package.json": b'{"name": "unrelated", "version": "1.0.0"}\n',
    "numbers.jsonl": b"1\n2\n",
    "picture.png": b"\x89PNG\r\n\x1a\n\x00\xff",
}


def check_importer(importer: Importer, sample: str | PathLike[str]) -> None:
    """Try an importer on `sample`, a sound file or folder, and raise `ContractError` at a fault.

    It must claim that and nothing unrelated, read it repeatably and without changing it, and answer
    a copy that is cut short with `InputError` and no other exception.
    """
    path = Path(sample)
    with scratch_results("importers", importer) as results:
        before = contents(path)
        for name, content in _UNRELATED.items():
            (other := results.root / name).write_bytes(content)
            with must_work(f"to look at {name}"):
                require(not _claimed(importer, other), f"It claims an unrelated file, {name}.")
        with must_work("to read the sample"):
            require(_claimed(importer, path), "It does not claim the sample.")
            runs = list(_runs(importer, path))
            require(runs, "It yields no ImportedRun for the sample.")
            require(runs == list(_runs(importer, path)), "Two readings of the sample differ.")
            problems = results.import_(path, format=importer.name).problems
        require(not problems, f"The sample does not import: {' '.join(problems)}")
        for run in runs:
            ids = [(item.kind, item.id) for item in run.recording.items] if run.recording else []
            require(len(set(ids)) == len(ids), f"Items of {run.eval} share an id. Use Recorder.")
        require(contents(path) == before, "It changed the sample.")
        with must_work("on a copy that is cut short, where it must give an InputError"):
            list(_runs(importer, _cut_short(path, results.root / "cut"), damaged=True))


def _claimed(importer: Importer, path: Path) -> bool:
    return bool(importer.claims(path, b"" if path.is_dir() else head_of(path)))


def _runs(importer: Importer, path: Path, damaged: bool = False) -> Iterator[ImportedRun]:
    try:
        read = importer.read(path, ImportOptions()) if _claimed(importer, path) else ()
        yield from (each for each in read if isinstance(each, ImportedRun))
    except InputError:
        if not damaged:
            raise


def _cut_short(path: Path, folder: Path) -> Path:
    folder.mkdir()
    copy = shutil.copytree if path.is_dir() else shutil.copy
    copy(path, folder / path.name)
    for each in files_under(folder):
        content = each.read_bytes()
        each.chmod(0o600)
        each.write_bytes(content[: len(content) * 2 // 3])
    return folder / path.name
