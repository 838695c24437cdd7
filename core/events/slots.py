"""A slot is an eval, a model and a repetition. It selects what counts."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from openeval.core.codec import Address, restore

IMPORTED = "imported"
"""The judge that stands for another tool's scores."""
EVALUATED = "evaluate"
"""The `source` of the eval runs that `evaluate` makes."""
RECORDING = ""
"""The key, beside judge names, under which `Slot.pins` holds the choice of an eval run."""


class SlotKey(NamedTuple):
    """The eval, model and repetition that name a slot."""

    eval: str
    model: str
    repetition: int

    @property
    def text(self) -> str:
        """The key as one string, which is unambiguous because ids hold no tab."""
        return f"{self.eval}\t{self.model}\t{self.repetition}"

    @classmethod
    def parse(cls, text: str) -> "SlotKey":
        """Read a key from its `text`."""
        eval_id, model, repetition = text.split("\t")
        return cls(eval_id, model, int(repetition))

    def __str__(self) -> str:
        return f"{self.eval}, {self.model}, repetition {self.repetition}"


@dataclass(frozen=True)
class Slot:
    """The eval run and judgments that count for one eval, model and repetition."""

    eval_run: str | None = None
    judgments: dict[str, str] = field(default_factory=dict)
    """Judge name → the selected JudgeRun."""
    group: str = ""
    active: bool = True
    planned: bool = False
    """The benchmark's files asked for it, so they can retire it. Imported slots are not planned."""
    stale: list[str] = field(default_factory=list)
    """Judges whose selected judgment was made under another version than the adopted one."""
    pins: dict[str, list[Address | None]] = field(default_factory=dict)
    """A person's choices, each with the version that was current then. An edit ends the pin."""
    retries: int = 0
    """How many attempts a person has had replaced since the slot's inputs last changed."""

    def judged(self, judge: str, judge_run: str | None) -> "Slot":
        """Return this slot with a current judgment, or none, for one judge."""
        judgments = {name: each for name, each in self.judgments.items() if name != judge}
        if judge_run:
            judgments[judge] = judge_run
        stale = [name for name in self.stale if name != judge]
        pins = {name: version for name, version in self.pins.items() if name != judge}
        return restore(Slot, vars(self) | {"judgments": judgments, "stale": stale, "pins": pins})

    def chosen(self, judge: str, judge_run: str, pin: list[Address | None], stale: bool) -> "Slot":
        """Return this slot with a person's choice of a judgment, which may be outdated."""
        slot = self.judged(judge, judge_run)
        return replace(slot, stale=slot.stale + [judge] * stale, pins=slot.pins | {judge: pin})

    def recorded(self, eval_run: str | None) -> "Slot":
        """Return this slot with another eval run, and without the old one's judgments."""
        return Slot(eval_run, {}, self.group, self.active, self.planned)
