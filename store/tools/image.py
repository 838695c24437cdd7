"""Build or fetch the images that a benchmark's containers start from."""

from dataclasses import dataclass
from pathlib import Path

from openeval.core.benchmark.loading import load_benchmark, plain
from openeval.core.errors import InputError
from openeval.core.extensions.registry import Registry
from openeval.core.running.sandbox import ImageBuilder
from openeval.core.running.sandbox_choice import Isolation, isolation_of
from openeval.store.session import Session


@dataclass(frozen=True)
class BuiltImage:
    engine: str
    image: str
    id: str


def image(session: Session, *, verification: bool = False) -> list[BuiltImage]:
    """The candidates' image, and the verifications' if it is another. `verification`: only that.

    They come from `Dockerfile` and `verification.Dockerfile`, where the benchmark has them.
    """
    settings, root = plain(load_benchmark(session.root, session.registry).settings), session.root
    own = settings["judge"].get("verification", {})
    candidates = isolation_of(settings, str(root), (), {})
    verifying = isolation_of(settings, str(root), (), own)
    wanted = [(candidates, root / "Dockerfile")]
    if verifying.box.image != candidates.box.image:
        wanted = [*([] if verification else wanted), (verifying, root / "verification.Dockerfile")]
    return [_build(session.registry, isolation, recipe) for isolation, recipe in wanted]


def _build(registry: Registry, isolation: Isolation, recipe: Path) -> BuiltImage:
    builders = [each for each in registry.all("sandboxes") if isinstance(each, ImageBuilder)]
    named = [each for each in builders if each.name == isolation.sandbox]
    problems = []
    for builder in sorted(named or builders, key=lambda each: each.name != isolation.engine):
        if (problem := builder.unavailable()) is None:
            built = builder.build(isolation.box.image, recipe if recipe.is_file() else None)
            return BuiltImage(builder.name, *built)
        problems.append(f"\n  {builder.name}: {problem}")
    raise InputError(f"An image needs a container engine.{''.join(problems)}")
