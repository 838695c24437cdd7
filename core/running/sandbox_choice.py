"""From a benchmark's settings to the sandbox that is used, and what its boxes may see."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from openeval.core.benchmark.box_limits import BOX_DEFAULTS
from openeval.core.codec import Json
from openeval.core.errors import InputError
from openeval.core.extensions.registry import Registry
from openeval.core.running.host import Host
from openeval.core.running.sandbox import BoxSpec, Sandbox


@dataclass(frozen=True)
class Isolation:
    """What the benchmark's settings ask of a sandbox. It travels with a job."""

    sandbox: str = "auto"
    engine: str | None = None
    box: BoxSpec = field(default_factory=BoxSpec)
    tables: Mapping[str, Json] = field(default_factory=dict)
    """The options of each sandbox, by name."""
    limits: tuple[str, ...] = ()
    """The limits that are set, for which a sandbox that does not isolate is refused."""
    others: tuple[str, ...] = ()
    """The sandboxes of other models, for which the limits or the image may be meant."""

    def choose(self, host: Host) -> Sandbox:
        """Return the sandbox, or raise `InputError` with the fix. The first call may block."""
        key = ("sandbox", self.sandbox, self.engine, self.box.image)
        if key not in host.shared:
            host.shared[key] = self._first_working(
                host.registry.with_options("sandboxes", self.tables)
            )
        chosen: Sandbox = host.shared[key]
        if idle := self._idle_setting(chosen, host.registry):
            raise InputError(
                f"`{idle}` has no effect in the sandbox '{chosen.name}'. Choose another "
                f"with `sandbox`, or remove `{idle}`."
            )
        return chosen

    def _idle_setting(self, chosen: Sandbox, registry: Registry) -> str | None:
        """Name a setting that no sandbox in use would act on."""
        if "auto" in self.others:
            return None
        used = [chosen, *(registry.get("sandboxes", name) for name in self.others)]
        if self.box.image and not any(each.has_images for each in used):
            return "image"
        if self.engine and self.sandbox != "auto" and all(e.name != self.engine for e in used):
            return "engine"
        return self.limits[0] if self.limits and not any(each.isolates for each in used) else None

    def _first_working(self, registry: Registry) -> Sandbox:
        """Return the first sandbox that works.

        `auto` tries `engine`, then those without images, unless an image is set.
        """
        offers: list[Sandbox]
        image = self.box.image
        if self.sandbox == "auto":
            offers = [
                each
                for each in registry.all("sandboxes")
                if each.isolates and (each.has_images or not image)
            ]
            offers.sort(key=lambda each: (each.name != self.engine, each.has_images))
        else:
            offers = [registry.get("sandboxes", self.sandbox)]
        problems = []
        for each in offers:
            if (problem := each.problem(image)) is None:
                return each
            problems.append(f"\n  {each.name}: {problem}")
        wanted = f"a sandbox for the image '{image}'" if image else "a sandbox"
        found = "none works here" if self.sandbox == "auto" else "the chosen one does not work here"
        raise InputError(
            f"Running commands needs {wanted}, and {found}.{''.join(problems)}\n"
            'To run them on this machine with no isolation, set sandbox = "none" under [candidate].'
        )

    def spec(self, programs: Sequence[str] = (), **files: Mapping[str, bytes]) -> BoxSpec:
        """Return the settings' box, with more programs, and with `sources` or `inputs`."""
        more: dict[str, Json] = {"programs": [*programs, *self.box.programs], **files}
        return replace(self.box, **more)


def isolation_of(
    settings: Mapping[str, Json],
    root: str,
    hidden: Sequence[str],
    own: Mapping[str, Json],
    defaults: Mapping[str, Json] | None = None,
) -> Isolation:
    """Return what the settings ask of a sandbox.

    `own` overrides their tables, and its `engine` also a sandbox that they name.
    """
    table = {**settings["candidate"], **settings.get("container", {}), **own}
    limits = tuple(name for name in ("cpus", *BOX_DEFAULTS) if name in table)
    table = {**(defaults or {}), **table}

    def located(path: str) -> str:
        return os.path.abspath(os.path.join(root, os.path.expanduser(path)))

    readable = list(map(located, table.get("readable", ())))
    for path in readable:
        if any(Path(path).resolve().is_relative_to(each) for each in hidden):
            raise InputError(
                f"`readable` cannot name {path}, which holds cases, judges or results."
            )
    box = BoxSpec(
        table.get("image"),
        table.get("cpus"),
        programs=[located(name) if "/" in name else name for name in table.get("programs", ())],
        readable=readable,
        hidden=[*hidden, root, os.path.expanduser("~")],
        **{name: table[name] for name in (*BOX_DEFAULTS, "input_mib") if name in table},
    )
    sandbox, engine = table["sandbox"], table.get("engine")
    if sandbox != "auto" and "engine" in own:
        sandbox = engine
    elif sandbox != "auto" and settings["candidate"]["sandbox"] in ("auto", engine):
        engine = None  # It is acted on wherever the benchmark's own sandbox is used.
    return Isolation(sandbox, engine, box, settings.get("sandboxes", {}), limits)


def private_paths(root: Path, judge_inputs: Iterable[str]) -> list[Path]:
    """Return what no candidate may read: the judges, their inputs and the results."""
    paths = [root / "evals", root / "results", *root.glob("[Jj]udge.*")]
    paths += (path for pattern in judge_inputs for path in root.glob(pattern))
    return list(dict.fromkeys(path.resolve() for path in paths))
