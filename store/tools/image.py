"""Build or fetch the images that a benchmark's containers start from."""

from dataclasses import dataclass
from pathlib import Path

from openeval.core.benchmark.loading import load_benchmark, plain
from openeval.core.errors import InputError
from openeval.core.extensions.members import member
from openeval.core.extensions.registry import Registry
from openeval.core.running.sandbox import Sandbox
from openeval.core.running.sandbox_choice import Isolation, isolation_of
from openeval.store.session import Session


@dataclass(frozen=True)
class BuiltImage:
    """An image, and the engine that now has it."""

    engine: str
    image: str
    id: str


def image(session: Session, *, verification: bool = False) -> list[BuiltImage]:
    """Build the candidates' image and the verifications'. `verification` builds only the latter."""
    benchmark = load_benchmark(session.root, session.registry)
    settings, root = plain(benchmark.settings), session.root
    own = settings["judge"].get("verification", {})
    candidates = isolation_of(settings, str(root), (), {})
    verifying = isolation_of(settings, str(root), (), own)
    wanted = [(candidates, False)]
    if verifying.box.image != candidates.box.image:
        wanted = [*([] if verification else wanted), (verifying, True)]
    return [_build(benchmark.registry, isolation, root, verifies) for isolation, verifies in wanted]


def _build(registry: Registry, isolation: Isolation, root: Path, verifies: bool) -> BuiltImage:
    builders = [
        each for each in registry.all("sandboxes") if member(each, Sandbox, "builds_images")
    ]
    named = [each for each in builders if each.name == isolation.sandbox]
    problems = []
    for builder in sorted(named or builders, key=lambda each: each.name != isolation.engine):
        if (problem := member(builder, Sandbox, "build_problem")()) is None:
            return BuiltImage(builder.name, *builder.build(isolation.box.image, root, verifies))
        problems.append(f"\n  {builder.name}: {problem}")
    raise InputError(f"An image needs a container engine.{''.join(problems)}")
