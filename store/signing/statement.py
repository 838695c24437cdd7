"""The text that a signature covers: a point of a ledger, and the scores there."""

import json
from dataclasses import asdict, dataclass

from openeval.core.codec import Json
from openeval.core.scoring.scorecard import Scorecard
from openeval.core.scoring.statistics.corrected import Corrected
from openeval.core.scoring.statistics.totals import ModelTotal

FORMAT = "openeval signed snapshot 1"
_DIGITS = 6


@dataclass(frozen=True)
class SignedScore:
    """One model's figures in a statement, in percent."""

    model: str
    percentage: float | None
    """None while a score is unresolved. It then lies between `lower` and `upper`."""
    lower: float
    upper: float
    evals: int
    corrected: Corrected | None = None
    """What people would give. The text has it only where a completed draw gives one."""

    @classmethod
    def of(cls, total: ModelTotal) -> "SignedScore":
        """Take the figures of a scorecard's total."""
        figures = total.percentage, total.bounds.lower, total.bounds.upper
        percentage, lower, upper = map(_rounded, figures)
        if corrected := total.corrected:
            corrected = Corrected(**{name: _rounded(v) for name, v in vars(corrected).items()})
        return cls(total.model, percentage, lower, upper, total.evals, corrected)


def _rounded(value: Json) -> Json:
    return None if value is None else value if isinstance(value, int) else round(value, _DIGITS)


@dataclass(frozen=True)
class Statement:
    """What a signer vouches for."""

    store: str
    """The hash of its first event, which every copy of the store has."""
    benchmark: str
    run: str
    snapshot: str
    position: int
    head: str
    scores: list[SignedScore]
    names: dict[str, str]
    """The display name of each model that has one."""
    faults: list[str]
    """Why the scores pass no gate, such as input that could not be read."""

    @classmethod
    def of(cls, store: str, snapshot: str, card: Scorecard) -> "Statement":
        """State the scorecard of a snapshot."""
        scores = [SignedScore.of(each) for each in sorted(card.models, key=lambda m: m.model)]
        point = card.run or "", snapshot, card.position, card.head
        return cls(store, card.title, *point, scores, dict(sorted(card.names.items())), card.faults)

    def encode(self) -> bytes:
        """Return the text to sign. It is JSON in ASCII, so no name can pose as another line."""
        return _text(self._claims())

    def difference(self, signed: bytes) -> str | None:
        """Say how a signed text departs from this statement, if it does."""
        try:
            claims = json.loads(signed)
        except ValueError:
            claims = None
        if not isinstance(claims, dict) or claims.get("format") != FORMAT:
            return "is no statement that this release knows"
        expected, said = self._claims(), claims.get("faults")
        # A later release may word a fault otherwise, so only their number must agree.
        if isinstance(said, list) and len(said) == len(self.faults):
            expected["faults"] = said
        for name, value in expected.items():
            if claims.get(name) != value:
                theirs, ours = json.dumps(claims.get(name)), json.dumps(value)
                return f"gives the {name} as {theirs}, and the ledger gives {ours}"
        # A key that is repeated or added would show a reader what was never compared.
        return None if signed == _text(expected) else "says more than the ledger does"

    def _claims(self) -> dict[str, Json]:
        claims: dict[str, Json] = {"format": FORMAT, **asdict(self)}
        for score in claims["scores"]:
            if score["corrected"] is None:
                del score["corrected"]
        return claims


def _text(claims: dict[str, Json]) -> bytes:
    return json.dumps(claims, indent=2).encode() + b"\n"
