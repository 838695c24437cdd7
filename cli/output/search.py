"""A search's matches, printed as they are found."""

import sys
from collections.abc import Iterable, Iterator
from time import monotonic

from openeval.cli.terminal import say, tell
from openeval.core.codec import strict_json
from openeval.core.events.secrets import mask_keys, provider_keys
from openeval.core.text import count
from openeval.store.queries.search import SearchMatch, SearchResult

_PAUSE_S = 0.05


def print_matches(found: Iterable[list[SearchMatch]], result: SearchResult, all: bool) -> None:
    """Print the passages under their eval runs, and on stderr what they come to."""
    first = None
    for runs in _gathered(found):
        first = first or runs[0][0]
        say(*(line for matches in runs for line in _lines(matches)))
        sys.stdout.flush()
    tell(*result.notes)
    passages, among = count(result.passages, "passage"), count(result.searched, "eval run")
    if result.more:
        runs_shown = count(result.eval_runs, "eval run")
        tell(f"Stopped after {passages} in {runs_shown}. There are more: --limit 0 shows them all.")
    elif first:
        tell(f"{passages} in {result.eval_runs:,} of {among}.")
    else:
        tell(f"No match in {among}.")
    if first:
        tell(f"`openeval show {first.eval_run} --full` prints the first run, with [{first.item}].")
    elif not all:
        tell("--all also searches the runs and judgments that are not selected.")


def print_json(found: Iterable[list[SearchMatch]], result: SearchResult) -> None:
    """Print one JSON object, without holding its matches."""
    opening, keys = '{"matches":[', provider_keys()
    before = opening
    for runs in _gathered(found):
        listed = strict_json([vars(match) for matches in runs for match in matches])
        sys.stdout.write(before + mask_keys(listed[1:-1], keys))
        sys.stdout.flush()
        before = ","
    rest = strict_json({name: value for name, value in vars(result).items() if name != "matches"})
    sys.stdout.write(f"{opening if before == opening else ''}],{mask_keys(rest[1:], keys)}\n")


def _gathered(found: Iterable[list[SearchMatch]]) -> Iterator[list[list[SearchMatch]]]:
    """Yield the first run that matches at once, and later ones a few times a second."""
    waiting, due = [], 0.0
    for matches in found:
        if matches:
            waiting.append(matches)
        if waiting and monotonic() >= due:
            yield waiting
            waiting, due = [], monotonic() + _PAUSE_S
    if waiting:
        yield waiting


def _lines(matches: list[SearchMatch]) -> Iterator[str]:
    run = matches[0]
    aside = "" if run.selected else ", not selected"
    yield f"{run.eval_run}: {run.eval}, {run.model}, repetition {run.repetition}{aside}"
    for match in matches:
        part = f"reason for {match.criterion}" if match.criterion else match.part
        yield f"  [{match.item}] {part}: {match.text}".replace("\r\n", " ").replace("\n", " ")
