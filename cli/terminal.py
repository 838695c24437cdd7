"""Text for a terminal or a pipe. Recorded text passes through here, and can do nothing there."""

import shutil
import sys
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime

from openeval.cli.cuts import pieces
from openeval.core.events.scores import Score, score_text
from openeval.core.events.secrets import mask_keys, provider_keys
from openeval.core.text import escape_controls as escape_controls


def say(*lines: str) -> None:
    """Print data on stdout."""
    if lines:
        sys.stdout.write(_masked(escape_controls("\n".join(lines))) + "\n")


def tell(*lines: str) -> None:
    """Print progress and notices on stderr."""
    sys.stdout.flush()
    if lines:
        sys.stderr.write(_masked(escape_controls("\n".join(lines))) + "\n")


def say_json(value: object) -> None:
    from openeval.core.codec import strict_json

    sys.stdout.write(_masked(strict_json(value)) + "\n")


def _masked(text: str) -> str:
    """The store may hold a key from before it was set."""
    return mask_keys(text, provider_keys())


def width() -> int:
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else 80


def wrapped(text: str, indent: str = "") -> str:
    from textwrap import fill

    return fill(
        text,
        width(),
        initial_indent=indent,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


def indented(text: str, indent: str = "    ") -> str:
    return "\n".join(indent + line for line in text.split("\n"))


def cells(text: str) -> int:
    """Count the columns that the text takes."""
    if text.isascii() or text.replace("–", "").isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def table(rows: Iterable[Sequence[str]], right: Collection[int] = ()) -> list[str]:
    """Align columns without borders, so that `grep` and `cut` work. Nothing is shortened."""
    grid = [[escape_controls(cell).replace("\n", " ") for cell in row] for row in rows]
    widths = [max(map(cells, column)) for column in zip(*grid, strict=True)]

    def padded(index: int, cell: str) -> str:
        space = " " * (widths[index] - cells(cell))
        return space + cell if index in right else cell + space

    return ["  ".join(padded(*each) for each in enumerate(row)).rstrip() for row in grid]


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def moment(microseconds: int) -> str:
    return datetime.fromtimestamp(microseconds / 1e6).isoformat(timespec="seconds")


def credit(value: Score) -> str:
    return score_text(value, "null")


def first(lines: list[str], most: int, rest: str = "--json") -> list[str]:
    """Keep the first `most` lines, and say how many more there are and what lists the `rest`."""
    more = [f"… and {len(lines) - most:,} more; {rest} lists them all"] if len(lines) > most else []
    return lines[:most] + more


def shortened(text: str, limit: int, rest: str = "--json") -> str:
    """Keep a text's start and end, and say how much lies between and what shows the `rest`."""
    gap = " " if "\n" not in text else "\n"
    return "".join(
        f"{gap}… {len(part):,} more characters; {rest} shows them …{gap}" if kind == "gap" else part
        for kind, part in pieces(text, limit)
    )
