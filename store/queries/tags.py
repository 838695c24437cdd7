"""The tags that count in a benchmark run. They are read from projections, and from no recording."""

from collections import Counter
from collections.abc import Collection, Container, Iterator, Mapping
from functools import cache, cached_property, lru_cache
from typing import TypeAlias

from openeval.core.benchmark.definition import Definition
from openeval.core.benchmark.tags import TagDefinition
from openeval.core.chunking import chunked
from openeval.core.codec import Address, decode_text, loads
from openeval.core.events.slots import IMPORTED, Slot, SlotKey
from openeval.core.scoring.tag_counts import TagKey, count_tags
from openeval.core.scoring.tags import EffectiveTag, GivenTags, Tags, effective_tags
from openeval.store.ledger.reader import Reader

_KEPT = 4096
_Lineage: TypeAlias = tuple[str, ...]


class RunTags:
    """Reads the tags of one benchmark run, at a position or now.

    A slot's `Tags` map each name to its value, or to None where it is unresolved: its judge is due,
    has failed or could not decide. A name is absent where no judge gives or owes that tag.
    """

    def __init__(
        self, reader: Reader, run: str, at: int | None = None, definition: Definition | None = None
    ) -> None:
        """`definition` is the run's at that position, if the caller has already read it."""
        self._reader, self._run, self._at = reader, run, at
        self._definition = definition or reader.definition(run, at)
        self._states = reader.timeline(run, "tags")
        self._judges = cache(self._definition.judges)
        self._effective = lru_cache(_KEPT)(self._choose)
        self._texts: dict[Address, str] = {}

    @cached_property
    def exist(self) -> bool:
        """Whether any slot may have a tag. It takes no scan to tell."""
        return bool(self.declared) or self._states.any()

    @cached_property
    def declared(self) -> dict[str, TagDefinition]:
        """The tags that the run's judges declare, by name."""
        return self._definition.declared_tags()

    def names(self) -> list[str]:
        """List the tags that the run knows: those declared, and those of selected judgments."""
        return sorted(set(self.declared).union(*self._learnt.values()))

    def of(self, slots: Mapping[SlotKey, Slot]) -> dict[SlotKey, Tags]:
        """Return the tags that count in each of some slots, which were read at this position."""
        return self.values(self.effective(slots))

    def scan(self, *of: str) -> Iterator[tuple[SlotKey, Slot, Tags]]:
        """Stream each active slot with its tags, eval by eval. `of` is an eval, and a model."""
        active = (
            each for each in self._reader.all_slots(self._run, self._at, of) if each[1].active
        )
        for slots in map(dict, chunked(active)):
            yield from ((key, slots[key], tags) for key, tags in self.of(slots).items())

    def counts(self, among: Container[SlotKey] | None = None) -> Counter[TagKey]:
        """Count each model's values, in all slots or in some."""
        slots = self.scan() if self.exist else ()
        kept = (each for each in slots if among is None or each[0] in among)
        return count_tags((key.model, tags) for key, _, tags in kept)

    def effective(self, slots: Mapping[SlotKey, Slot]) -> dict[SlotKey, dict[str, EffectiveTag]]:
        """Return each slot's tags, with the judges that gave them. Slots share these mappings."""
        if not self.exist:
            return {key: {} for key in slots}
        stored = self._states.get((key.text for key in slots), self._at)
        lineage = self._definition.lineage
        return {
            key: self._effective(lineage(key.eval), tuple(slot.judgments), stored.get(key.text))
            if slot.active
            else {}
            for key, slot in slots.items()
        }

    def values(self, found: Mapping[SlotKey, Mapping[str, EffectiveTag]]) -> dict[SlotKey, Tags]:
        """Put the text of each value into what `effective` returned. Equal values share a blob."""
        texts = self._texts
        if len(texts) > _KEPT:
            texts.clear()
        wanted = {tag.value for tags in found.values() for tag in tags.values() if tag.value}
        if unread := wanted - texts.keys():
            read = self._reader.blobs.many(unread)
            texts |= {at: self._reader.masked(decode_text(data)) for at, data in read.items()}
        return {
            key: {name: tag.value and texts[tag.value] for name, tag in tags.items()}
            for key, tags in found.items()
        }

    def _choose(
        self, lineage: _Lineage, answered: Collection[str], stored: bytes | None
    ) -> dict[str, EffectiveTag]:
        given: GivenTags = loads(stored) if stored else {}
        owed: list[str] = []
        for name, judge in self._judges(lineage).items():
            if name not in answered:
                owed += (tag.id for tag in judge.tags)
                owed += self._learnt.get(judge.spec, ())
            else:  # A person may have selected a judgment from before the tag was declared.
                required = {tag.id for tag in judge.tags if not tag.optional}
                owed += required.difference(given.get(name, ()))
        return effective_tags(given, owed)

    @cached_property
    def _learnt(self) -> dict[str, set[str]]:
        """By the spec of each judge, the tags that it has given. Code need not declare them."""
        learnt: dict[str, set[str]] = {}

        @lru_cache(_KEPT)
        def learn(lineage: _Lineage, stored: bytes) -> None:
            judges = self._judges(lineage)
            for name, tags in loads(stored).items():
                spec = judges[name].spec if name in judges else IMPORTED
                learnt.setdefault(spec, set()).update(tags)

        for key, stored in self._states.items(self._at):
            learn(self._definition.lineage(key.partition("\t")[0]), stored)
        return learnt
