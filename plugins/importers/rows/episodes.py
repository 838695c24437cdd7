"""Gives the rows of one file their repetitions."""

from collections import Counter
from collections.abc import Iterator

from openeval import ImportedRun, Recording, ToolCall


class Episodes:
    """Numbers a file's runs.

    Some files hold a growing snapshot for each step. Those of one episode share a slot.
    """

    def __init__(self) -> None:
        """An eval and a model are kept as their hash, since a file may have very many."""
        self._seen: dict[int, tuple[int, int, int]] = {}
        """A conversation's hash → its line, its eval and model, and its repetition."""
        self._counts = Counter[int]()
        self._beyond: dict[int, int] = {}
        """The highest repetition, where that is above the count."""
        self._extending: dict[int, int] = {}
        self.has_recordings = False

    def next_repetition(self, run: ImportedRun) -> int:
        """Return a repetition above all those of a run's eval and model."""
        names = hash((run.eval, run.model))
        self._beyond[names] = self._highest(names) + 1
        return self._beyond[names]

    def _highest(self, names: int) -> int:
        return max(self._counts[names], self._beyond.get(names, 0))

    def repetition(self, run: ImportedRun, line: int) -> int:
        """Return the repetition of a recorded run: its own, its episode's, or the next."""
        assert run.recording is not None
        self.has_recordings = True
        *starts, whole = _prefixes(run.recording)
        names, repetition = hash((run.eval, run.model)), run.repetition
        for earlier, its_names, its_repetition in filter(None, map(self._seen.get, starts[::-1])):
            self._extending.setdefault(line, earlier)
            if repetition is None and its_names == names:
                repetition = its_repetition
        if repetition is None:
            self._counts[names] += 1
            repetition = self._counts[names]
        if repetition > self._highest(names):
            self._beyond[names] = repetition
        # Every attempt extends its prompt. One that ended there, scored or failed, is no snapshot.
        if run.recording.shows_work or not (run.scores or run.error):
            self._seen[whole] = line, names, repetition
        return repetition

    def notes(self) -> Iterator[str]:
        if self._extending:
            later, first = next(iter(self._extending.items()))
            yield (
                f"Lines that extend an earlier one: {len(self._extending):,} (line {later} extends "
                f"line {first}). They may be snapshots of fewer episodes. Where --task-field puts "
                "two such lines in one eval, they share a slot and the longer is selected."
            )


def _prefixes(recording: Recording) -> list[int]:
    """A hash of the conversation after each of its items."""
    hashes = [0]
    for item in recording.items:
        said = (
            (item.name, item.raw_input or repr(item.input))
            if isinstance(item, ToolCall)
            else getattr(item, "text", "")
        )
        hashes.append(hash((hashes[-1], said)))
    return hashes
