"""Finds out how a file holds its rows, and which layout they have."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path

from openeval import ImportOptions, InputError, Json
from openeval.plugins.importers.json_head import head_keys
from openeval.plugins.importers.json_lines import Line
from openeval.plugins.importers.records import unpacked_name
from openeval.plugins.importers.rows.conversations import as_messages
from openeval.plugins.importers.rows.fields import Fields, folded
from openeval.plugins.importers.rows.layouts import (
    ANY_REPLIES,
    CONVERSATIONS,
    ERRORS,
    KNOWN_COLUMNS,
    LAYOUTS,
    OTHER_RESPONSES,
    RIVALS_OF_OUTPUT,
    TABLE,
    Layout,
)
from openeval.plugins.importers.rows.readers import (
    OPENS_LISTS,
    Rows,
    RowsReader,
    column_rows,
    line_rows,
    message_lists,
    nested_rows,
    one_conversation,
    table_rows,
    transposed,
    whole_object,
)
from openeval.unstable import first_few, head_of, is_message, is_reply

_SAMPLE_ROWS, _SAMPLE_BYTES = 200, 4 << 20
_LINES_ABOVE_A_HEADER = 20
_MOST_KEYS = 30
_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl")
_OPENS_JSON = re.compile(rb'(?m)^(\xef\xbb\xbf)?[ \t]*(\{\s*"|\[\s*[{[])')


@dataclass(frozen=True)
class RowFile:
    """A file of rows, with the first of them."""

    path: Path
    reader: RowsReader
    sample: list[Fields]
    layout: Layout | None
    damage: InputError | None = None
    """What ended the first rows early."""
    header: dict[str, Json] = field(default_factory=dict)
    """What the file holds beside its rows. It is whole once they have all been read."""

    def rows(self) -> Rows:
        """Yield each row, or the error of one that cannot be read."""
        return self.reader(self.path, self.header)

    @property
    def is_readable(self) -> bool:
        """Whether it has a layout, and one that is not refused."""
        return self.layout is not None and not self.layout.refusal

    @property
    def is_chat(self) -> bool:
        """Whether its rows are plain conversations."""
        return self.layout is CONVERSATIONS

    @property
    def is_generic(self) -> bool:
        """Whether only its columns' names, and no tool's marks, say what it holds."""
        return self.layout is None or self.layout.score_names is not None

    @property
    def is_list(self) -> bool:
        """Whether it is JSONL, or one JSON array."""
        return self.reader is line_rows

    @property
    def is_table(self) -> bool:
        """Whether it is CSV or TSV, in which every value is text."""
        return _is_table(self.path)

    @property
    def is_one_run(self) -> bool:
        """Whether the whole file is one row."""
        return self.reader in (whole_object, one_conversation)

    @property
    def is_copied(self) -> bool:
        """Whether its tool saves the same responses in other files too."""
        return bool(self.layout and re.fullmatch(self.layout.copied, self.path.name))

    def has(self, path: str) -> bool:
        """Tell whether one of the first rows has a field."""
        return any(row.has(path) for row in self.sample)

    def other_lists(self) -> list[str]:
        """Return the keys beside its rows that hold objects too, which may be failed rows."""
        lists = ((key, value) for key, value in self.header.items() if isinstance(value, list))
        return [key for key, value in lists if any(isinstance(each, dict) for each in value)]

    def advice(self) -> str:
        """Say which keys the file has, and what to try."""
        if self.layout and self.layout.refusal:
            return self.layout.refusal
        if self.damage and not self.sample:
            return f"At line {self.damage.line or 1}: {self.damage.message}"
        if not (keys := self.keys()):
            return ""
        return (
            f"{keys} Name the conversation with --messages-field KEY, or else give --prompt-field "
            "KEY and --response-field KEY. --score-field KEY names a score."
        )

    def keys(self) -> str:
        """Say which keys the first rows have."""
        keys = [*dict.fromkeys(key for row in self.sample for key in _dotted_keys(row.value))]
        keys.sort(key=lambda key: "." in key)
        shown = first_few([key[:60] for key in keys], _MOST_KEYS)
        return f"Its {'columns' if self.is_table else 'keys'} are {shown}." if keys else ""


def has_twin(path: Path, options: ImportOptions) -> bool:
    """Tell whether rows lie beside a file under the same name, in another format."""
    own = unpacked_name(path)
    others = (own.with_suffix(each) for each in _SUFFIXES if each != own.suffix.lower())
    return any(each.is_file() and open_rows(each, options).is_readable for each in others)


def open_rows(path: Path, options: ImportOptions | None = None) -> RowFile:
    """Look at the start of a file. It has no layout if none fits, and the options give none."""
    status, options = path.stat(), options or ImportOptions()
    named = (options.messages_field, options.prompt_field, options.response_field)
    return _opened(path, (status.st_ino, status.st_size, status.st_ctime_ns), *named)


@lru_cache(maxsize=2)  # Each importer asks, and one JSON object is read whole.
def _opened(
    path: Path, version: object, messages: str | None, prompt: str | None, response: str | None
) -> RowFile:
    named = [each for each in (messages, prompt, response) if each]
    tried = []
    for reader in _readers(path, named):
        sample, damage = _sample(reader(path, {}))
        if _is_table(path) and not sample:
            sample = [Fields(dict.fromkeys(_header_cells(head_of(path), named), ""))]
        elif reader is line_rows and sample and _are_messages(sample):
            reader, sample = (
                one_conversation,
                [Fields({"messages": [row.value for row in sample]})],
            )
        elif reader is not nested_rows and len(sample) == 1 and transposed(sample[0].value):
            reader = column_rows
            sample, damage = _sample(reader(path, {}))
        layout = next((each for each in LAYOUTS if _fits(each, sample)), None)
        if layout is TABLE and _is_settings(path, reader, sample):
            layout = None
        if layout is None and named:
            layout = _named_layout(sample, messages, prompt, response)
        tried.append(found := RowFile(path, reader, sample, layout, damage))
        if layout and all(map(found.has, named)):
            return found
    fitting = (each for each in tried if each.layout), (each for each in tried if each.sample)
    return next(chain(*fitting, tried), RowFile(path, line_rows, [], None))


def _named_layout(
    sample: list[Fields], messages: str | None, prompt: str | None, response: str | None
) -> Layout | None:
    def has(*paths: str | None) -> bool:
        return any(row.has(*filter(None, paths)) for row in sample)

    if has(messages):
        return CONVERSATIONS
    is_clear = has(prompt) and has(*TABLE.response) and not _may_be_target(sample[0])
    return TABLE if has(response) or is_clear else None


def _fits(layout: Layout, sample: list[Fields]) -> bool:
    if layout is CONVERSATIONS:
        path = conversation_path(layout, sample)
        return path is not None and any(_is_answered(row, path) for row in sample)
    if layout.response == ("answer",):
        keys = (key.lower() for row in sample for key in row.value)
        if any(OTHER_RESPONSES.search(key) and "expected" not in key for key in keys):
            return False
    if layout is TABLE and sample and _may_be_target(sample[0]):
        return False
    return any(all(row.has(*paths) for paths in layout.signs) for row in sample)


def _may_be_target(row: Fields) -> bool:
    """Tell whether a row is from a dataset in Alpaca's shape, with a response added."""
    if not row.has("instruction") or next(filter(row.has, TABLE.response), None) != "output":
        return False
    texts = (key for key, value in row.value.items() if isinstance(value, str))
    return any(RIVALS_OF_OUTPUT.fullmatch(folded(key)) for key in texts)


def _is_settings(path: Path, reader: RowsReader, sample: list[Fields]) -> bool:
    """Tell whether a file only looks like a row.

    One object with only an `input` or an `output` is more likely some program's settings.
    """
    is_one = unpacked_name(path).suffix.lower() == ".json" and bool(head_keys(head_of(path)))
    prompts = (name for name in TABLE.prompt if name not in ("input", "inputs"))
    responses = (name for name in TABLE.response if name not in ("output", "outputs"))
    is_result = (sample[0].has(*prompts) and sample[0].has(*responses)) or is_message(
        sample[0].value
    )
    return is_one and reader not in (nested_rows, column_rows) and not is_result


def _is_answered(row: Fields, path: str) -> bool:
    """Tell a conversation that was run from a case, whose prompt may be a conversation too."""
    if row.has(*ANY_REPLIES, *ERRORS, "choices.0.message", "candidates.0"):
        return True
    messages = as_messages(row.at(path)) or []
    return any(map(is_reply, messages[-1:] if path in TABLE.prompt else messages))


def conversation_path(layout: Layout, sample: list[Fields]) -> str | None:
    """Return the first of a layout's paths at which some row has chat messages."""
    return next((p for p in layout.messages if any(as_messages(row.at(p)) for row in sample)), None)


def _are_messages(sample: list[Fields]) -> bool:
    """Tell whether rows are the turns of one conversation, and not each a run."""
    turns = [row for row in sample if not row.has("messages", "choices", "candidates")]
    turns = [row for row in turns if not row.has(*TABLE.response) or row.has("call_id")]
    return 2 * sum(is_message(row.value) for row in turns) > len(sample)


def _sample(rows: Rows) -> tuple[list[Fields], InputError | None]:
    sample, size = [], 0
    try:
        for line in islice(rows, _SAMPLE_ROWS):
            if isinstance(line, Line):
                sample.append(Fields(line.value))
                if (size := size + len(line.raw)) > _SAMPLE_BYTES:
                    break
    except InputError as error:
        return sample, error
    return sample, None


def _dotted_keys(row: dict[str, Json]) -> Iterator[str]:
    for key, value in row.items():
        yield key
        if isinstance(value, dict):
            yield from (f"{key}.{inner}" for inner in value)


def _is_table(path: Path) -> bool:
    return unpacked_name(path).suffix.lower() in (".csv", ".tsv")


def _readers(path: Path, named: list[str]) -> list[RowsReader]:
    """Return the ways in which a file may hold rows, likeliest first."""
    head = head_of(path)
    if _is_table(path):
        known = _known(_header_cells(head, named), named)
        # Some other table may be large, and its header says enough.
        return [lambda path, _: table_rows(path, known[0].lower()) if known else iter(())]
    if OPENS_LISTS.match(head):
        return [message_lists]
    if not head_keys(head):
        if re.match(rb"\s*\[[^\n]*\]\s*\n\s*\[", head):
            return [message_lists]
        # The first line may be damaged, but a text that quotes a row is no log.
        find = _OPENS_JSON.search if "json" in path.name.lower() else _OPENS_JSON.match
        return [line_rows] if find(head.lstrip()) else []
    return (
        [nested_rows, whole_object, line_rows]
        if b"\n" in head.strip()
        else [nested_rows, line_rows]
    )


def _header_cells(head: bytes, named: list[str]) -> list[str]:
    """Return the names in a table's header, roughly. It may be below a title."""
    lines = head.decode(errors="replace").splitlines()[:_LINES_ABOVE_A_HEADER]
    cells = ([cell.strip(' "') for cell in re.split(r"[,;\t|]", line)] for line in lines)
    rows = [names for row in cells if (names := [*filter(None, row)])]
    likely = chain((r for r in rows if _known(r, named)), (r for r in rows if r[1:]))
    return next(likely, [])


def _known(cells: list[str], named: list[str]) -> list[str]:
    names = {folded(name) for name in (*KNOWN_COLUMNS, *named)}
    return [cell for cell in cells if folded(cell) in names]
