"""Makes and checks signatures with OpenSSH's `ssh-keygen -Y`."""

import re
import shlex
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from openeval.core.errors import InputError
from openeval.core.text import one_line, read_text

NAMESPACE = "openeval"
"""Keeps a signature that was made for another purpose, such as a commit, from counting."""


def sign(text: bytes, key: Path) -> bytes:
    """Return the signature of a text. `ssh-keygen` may ask for a passphrase, or ask an agent."""
    # The text goes in a file, since only a terminal on stdin is asked for the passphrase.
    with _saved(text) as path:
        done = _keygen("sign", "-n", NAMESPACE, "-f", key, path, text=None)
        if done.returncode:
            hint = " A public key signs only while ssh-agent holds its private key."
            said = one_line(done.stderr.decode(errors="replace")).removeprefix("Signing file ")
            raise InputError(
                f"ssh-keygen could not sign: {said.removeprefix(str(path)).strip(' .')}."
                f"{hint * (key.suffix == '.pub')} Nothing was changed."
            )
        return Path(f"{path}.sig").read_bytes()


def key_of(text: bytes, signature: bytes) -> str | None:
    """Return the fingerprint of the key that signed this text in our namespace, if one did."""
    with _saved(signature) as path:
        done = _keygen("check-novalidate", "-n", NAMESPACE, "-s", path, text=text)
    found = re.search(rb"SHA256:\S+", done.stdout)
    return found[0].decode() if found and not done.returncode else None


def read_signers(path: Path) -> list[str]:
    """Return the entries of an `allowed_signers` file, however an editor saved it."""
    lines = (line.strip() for line in read_text(path).split("\n"))
    if entries := [line for line in lines if line and not line.startswith("#")]:
        return entries
    raise InputError("The file lists no signer. A line is like `NAME ssh-ed25519 AAAA…`.", path)


def signer_of(text: bytes, signature: bytes, entries: list[str]) -> str | None:
    """Return the names in the first entry that accepts a signature, if any does."""
    with _saved(signature) as path:
        # One at a time, since ssh-keygen finds a key's first entry even if it is for another use.
        for entry in entries:
            with _saved(f"{entry}\n".encode()) as signers:
                files = "-f", signers, "-s", path
                names = _keygen("find-principals", *files).stdout.decode().splitlines()
                for name in names:
                    done = _keygen("verify", "-n", NAMESPACE, "-I", name, *files, text=text)
                    if not done.returncode:
                        return ",".join(names)
    return None


def check_command(text: Path, signature: Path) -> str:
    """Return the shell command that checks two files against `allowed_signers`."""
    files = f"-f allowed_signers -s {shlex.quote(str(signature))}"
    name = f'"$(ssh-keygen -Y find-principals {files} | head -n 1)"'
    return f"ssh-keygen -Y verify -n {NAMESPACE} {files} -I {name} < {shlex.quote(str(text))}"


@contextmanager
def _saved(content: bytes) -> Iterator[Path]:
    with TemporaryDirectory(prefix="openeval-") as folder:
        (path := Path(folder, "text")).write_bytes(content)
        yield path


def _keygen(*arguments: str | Path, text: bytes | None = b"") -> subprocess.CompletedProcess[bytes]:
    """Without a `text`, the program keeps our stdin."""
    try:
        return subprocess.run(["ssh-keygen", "-Y", *arguments], input=text, capture_output=True)
    except FileNotFoundError:
        raise InputError(
            "Signatures need the program ssh-keygen. Install OpenSSH 8.2 or later, such as the "
            "package openssh-client."
        ) from None
