"""Text for a terminal or a pipe. Recorded text passes through here, and can do nothing there."""

import shutil
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime
from itertools import zip_longest

from openeval.cli.cuts import pieces
from openeval.core.events.scores import Score, score_text
from openeval.core.events.secrets import mask_keys, provider_keys
from openeval.core.text import escape_controls

_BLOCK = 1 << 20


def say(*lines: str) -> None:
    """Print data on stdout."""
    if lines:
        sys.stdout.write(_masked(escape_controls("\n".join(lines))) + "\n")


def tell(*lines: str) -> None:
    """Print progress and notices on stderr."""
    sys.stdout.flush()
    if lines:
        sys.stderr.write(_masked(escape_controls("\n".join(lines))) + "\n")


def say_all(lines: Iterable[str]) -> None:
    """Print any number of lines as they come. No stored text may span two of them."""
    for some in _blocks(lines):
        say(*some)


def say_json(value: object) -> None:
    for some in _blocks(_json_pieces(value)):
        sys.stdout.write(_masked("".join(some)))
    sys.stdout.write("\n")


def _json_pieces(value: object) -> Iterator[str]:
    """A long sequence is written an item at a time, also where it is a field of a record."""
    from dataclasses import fields, is_dataclass

    from openeval.core.codec import strict_json

    if is_dataclass(value):
        yield "{"
        for at, name in enumerate(each.name for each in fields(value) if each.name[0] != "_"):
            yield f'{"," if at else ""}"{name}":'
            yield from _json_pieces(getattr(value, name))
        yield "}"
    elif isinstance(value, Sequence) and not isinstance(value, str | bytes | tuple):
        yield "["
        yield from (f"{',' if at else ''}{strict_json(each)}" for at, each in enumerate(value))
        yield "]"
    else:
        yield strict_json(value)


def _blocks(texts: Iterable[str]) -> Iterator[list[str]]:
    block, size = list[str](), 0
    for text in texts:
        block.append(text)
        if (size := size + len(text) + 1) > _BLOCK:
            yield block
            block, size = [], 0
    yield block


def _masked(text: str) -> str:
    """Mask the providers' keys. The store may hold a key from before it was set.

    A text is masked before it is cut, since no masking finds part of a key.
    """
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
    return list(table_lines(rows, right))


def table_lines(rows: Iterable[Sequence[str]], right: Collection[int] = ()) -> Iterator[str]:
    """Stream a `table` of any length."""
    from openeval.core.chunking import chunked
    from openeval.core.packed import Packer

    grid, widths = Packer[list[str]](), list[int]()
    for some in chunked(rows):
        plain = [[_plain(cell) for cell in row] for row in some]
        widest = (max(map(cells, column)) for column in zip(*plain, strict=True))
        widths = list(map(max, zip_longest(widths, widest, fillvalue=0)))
        grid.extend(plain)
    pads = [str.rjust if index in right else str.ljust for index in range(len(widths))]
    for row in grid.done():
        padded = (
            pad(cell, room if cell.isascii() else room + len(cell) - cells(cell))
            for pad, cell, room in zip(pads, row, widths, strict=True)
        )
        yield "  ".join(padded).rstrip()


def _plain(cell: str) -> str:
    return cell if cell.isprintable() else escape_controls(cell).replace("\n", " ")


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
        for kind, part in pieces(_masked(text), limit)
    )
