"""What tells one state of the packages that a `judge.ts` imports from another."""

from collections.abc import Iterable
from pathlib import Path

from openeval import parse_json, read_text
from openeval.plugins._shared.typescript.imports import MODULE_SUFFIXES
from openeval.unstable import content_digest, files_under, read_bytes


def package_states(names: Iterable[str], home: Path) -> dict[str, str]:
    """Give each package that an import in `home` would find its version.

    One that is linked from elsewhere is the user's own code, and gets a digest of its modules.
    """
    folders, states = [home, *home.absolute().parents], {}
    for name in names:
        manifests = (each / "node_modules" / name / "package.json" for each in folders)
        if manifest := next(filter(Path.is_file, manifests), None):
            states[name] = _state(manifest.parent.resolve())
    return states


def _state(package: Path) -> str:
    if "node_modules" in package.parts:
        manifest = parse_json(read_text(path := package / "package.json"), path)
        return str(manifest.get("version") if isinstance(manifest, dict) else None)
    own = (path for path in files_under(package) if path.suffix in MODULE_SUFFIXES)
    return content_digest(" ".join(content_digest(read_bytes(path)) for path in own).encode())
