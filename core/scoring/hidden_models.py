"""What a filter on models may not change: who leads is decided among all of them."""

from dataclasses import replace

from openeval.core.scoring.rows import ScoreRow
from openeval.core.scoring.scorecard import Scorecard
from openeval.core.scoring.statistics.paired import Comparison


def among_all(card: Scorecard, whole: Scorecard) -> Scorecard:
    """Disclose the models of `whole` that `card` hides, and drop the leads that they deny."""
    shown = {each.model for each in card.models}
    is_shown = [each.model in shown for each in whole.models]
    if all(is_shown):
        return card

    def is_led(row: ScoreRow) -> bool:
        return any(leads and seen for leads, seen in zip(row.leaders, is_shown, strict=True))

    led = {row.label for row in whole.rows if is_led(row)}
    hidden = is_shown.count(False)
    note = f"A filter hides {hidden} of the {len(is_shown)} models"
    if above := is_shown.index(True) if shown else 0:
        note += f", and {above} of those rank{'s' * (above == 1)} above all that are shown"
    return replace(
        card,
        hidden_models=hidden,
        no_leader_shown=not is_led(whole.overall),
        rows=[replace(row, no_leader_shown=row.label not in led) for row in card.rows],
        notes=[f"{note}.", *card.notes],
    )


def contest_among_all(shown: Comparison | None, whole: Comparison | None) -> Comparison | None:
    """Return the contest of the models shown, unless that of all the models ends otherwise."""
    if shown and whole and (shown.first.model, shown.leads) == (whole.first.model, whole.leads):
        return shown
    return None
