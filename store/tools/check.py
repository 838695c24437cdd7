"""Validate a benchmark's files."""

from dataclasses import dataclass, field

import webencodings

from openeval.core.benchmark.contracts import FileJudges, Loader
from openeval.core.benchmark.evals import Catalog
from openeval.core.benchmark.layout import eval_folders, known_files
from openeval.core.benchmark.loading import load_benchmark, plain
from openeval.core.codec import loads
from openeval.core.errors import InputError
from openeval.core.extensions.members import member
from openeval.core.judging.judge import FileJudge
from openeval.core.models.types import ModelConfig
from openeval.core.models.web_search import require_search
from openeval.core.running.candidate import Candidate
from openeval.core.running.host import Host
from openeval.core.running.variants import check_variants
from openeval.core.text import decode_file, read_bytes
from openeval.store.calibration.subjects import check_controls
from openeval.store.session import Session


@dataclass(frozen=True)
class CheckReport:
    """What a valid benchmark holds."""

    name: str
    evals: int
    models: list[str]
    repetitions: int
    judges: int
    criteria: int
    fixed: list[str]
    notices: list[str]
    tags: dict[str, list[str]] = field(default_factory=dict)
    """Each declared tag, with the values that it may have."""


def check(session: Session, *, fix: bool = False) -> CheckReport:
    """Validate the files, and raise `InputError` at the first fault. `fix` first mends judges."""
    fixed = _fix_judges(session) if fix else []
    for path in fixed:
        session.notify(f"Fixed {path}")
    benchmark = load_benchmark(session.root, session.registry)
    if benchmark.unrunnable:
        raise next(iter(benchmark.unrunnable.values()))
    definition, settings = benchmark.definition, benchmark.settings
    host = Host(benchmark.registry, benchmark.blobs.__getitem__)
    models, plain_models = [], []
    for ref, address in definition.models.items():
        setup = loads(benchmark.blobs[address])
        agent = host.registry.get("candidates", setup["agent"])
        if member(agent, Candidate, "uses_model"):
            models.append(ref)
            # An agent's own options may tell variants apart.
            if not setup.get("options"):
                plain_models.append(ref)
    providers = plain(settings)["providers"]
    judges = list(definition.all_judges())
    graders = [settings.judge.model or None, *(judge.model for judge in judges)]
    searching = {judge.model for judge in judges if judge.websearch}
    for ref in dict.fromkeys(filter(None, [*models, *graders])):
        config = ModelConfig.resolve(ref, providers)
        try:
            host.provider(config).check(config)
            if ref in searching:
                require_search(config, host.provider(config))
            if ref in plain_models:
                check_variants(config, plain_models, providers, host)
        except InputError as error:
            located = benchmark.files.error(error.message, ref)
            loader = benchmark.files.loader(located.path) if located.path else None
            if not member(loader, Loader, "is_foreign"):
                raise located from None
            benchmark.notices.append(f"{located} Until then it cannot be called.")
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
        {name: list(tag.values) for name, tag in definition.declared_tags().items()},
    )


def _fix_judges(session: Session) -> list[str]:
    judges, fixed = FileJudges(session.registry), []
    folders = [each.known for each in eval_folders(session.root, judges, [])]
    for known in [known_files(session.root, judges), *folders]:
        for kind, path in ((kind, path) for kind, path in known.items() if kind in judges):
            old = read_bytes(path)
            # Not `read_text`: the encoding, the BOM and the line ends stay as they are.
            text, encoding = decode_file(old, path), webencodings.decode(old, "utf-8")[1].name
            if (new := member(judges[kind], FileJudge, "fix")(text)) != text:
                path.write_bytes(old.removesuffix(text.encode(encoding)) + new.encode(encoding))
                fixed.append(str(path))
    return fixed
