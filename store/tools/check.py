"""Validate a benchmark's files."""

from dataclasses import dataclass

from openeval.core.benchmark.evals import Catalog
from openeval.core.benchmark.loading import load_benchmark, plain
from openeval.core.benchmark.rubric import rename_metric_headings
from openeval.core.codec import loads
from openeval.core.errors import InputError
from openeval.core.models.types import ModelConfig
from openeval.core.running.host import Host
from openeval.core.text import decode_file, read_bytes
from openeval.store.calibration.subjects import check_controls
from openeval.store.session import Session


@dataclass(frozen=True)
class CheckReport:
    name: str
    evals: int
    models: list[str]
    repetitions: int
    judges: int
    criteria: int
    fixed: list[str]
    notices: list[str]


def check(session: Session, *, fix: bool = False) -> CheckReport:
    """Raise `InputError` at the first fault. `fix` first renames `## Metric:` headings."""
    fixed = _fix_headings(session) if fix else []
    for path in fixed:
        session.notify(f"Fixed {path}")
    benchmark = load_benchmark(session.root, session.registry)
    definition, settings = benchmark.definition, benchmark.settings
    host = Host(session.registry, benchmark.blobs.__getitem__)
    agents = {
        ref: loads(benchmark.blobs[setup])["agent"] for ref, setup in definition.models.items()
    }
    models = [
        r
        for r, a in agents.items()
        if getattr(host.registry.get("candidates", a), "uses_model", True)
    ]
    for ref in filter(None, [*models, settings.judge.model or None]):
        config = ModelConfig.resolve(ref, plain(settings)["providers"])
        try:
            host.provider(config).check(config)
        except InputError as error:
            located = benchmark.files.error(error.message, ref)
            # OpenEval's own files name OpenCode's providers. Their results count without them.
            if not str(located.path).endswith(".ts"):
                raise located from None
            benchmark.notices.append(f"{located} Until then it cannot be called.")
    judges = [judge for folder in definition.folders.values() for judge in folder.judges]
    check_controls(benchmark)
    return CheckReport(
        definition.name,
        sum(1 for _ in Catalog(definition, benchmark.blobs.__getitem__).runnable()),
        list(definition.models),
        definition.repetitions,
        len(judges),
        sum(len(judge.criteria or ()) for judge in judges),
        fixed,
        benchmark.notices,
    )


def _fix_headings(session: Session) -> list[str]:
    from openeval.core.benchmark.layout import eval_folders, known_files

    folders = [each.known for each in eval_folders(session.root, ["judge.md"], [])]
    fixed = []
    for known in [known_files(session.root, ["judge.md"]), *folders]:
        if path := known.get("judge.md"):
            old = read_bytes(path)
            decode_file(old, path)
            # Not `read_text`: the BOM and the line ends stay as they are.
            if (new := rename_metric_headings(old.decode()).encode()) != old:
                path.write_bytes(new)
                fixed.append(str(path))
    return fixed
