"""One request: the benchmark run, point and filters that its URL names, read in one transaction."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

from starlette.responses import Response

from openeval.cli.viewer.cache import Cache
from openeval.cli.viewer.formats import family_of, lab_of
from openeval.cli.viewer.templating import render
from openeval.cli.viewer.url import Url
from openeval.cli.viewer.where import AddressFilter
from openeval.core.benchmark.criteria import category_key
from openeval.core.benchmark.model_names import shown_names
from openeval.core.errors import InputError
from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.recording.evidence import Evidence
from openeval.core.recording.model import Recording
from openeval.core.scoring.hidden_models import among_all
from openeval.core.scoring.scorecard import Scorecard
from openeval.core.scoring.selection import SelectionSummary
from openeval.store.labels.book import LabelBook
from openeval.store.labels.corrected import corrections, with_corrections
from openeval.store.ledger.reader import Head, Reader
from openeval.store.live.history import HistoryStep
from openeval.store.live.progress import is_running
from openeval.store.live.score_cache import ScoresAt
from openeval.store.live.slice_cache import SlicedScores
from openeval.store.queries._lookup import position_of
from openeval.store.queries.facts import RunFacts
from openeval.store.queries.scores import known_faults, selections_of, with_faults
from openeval.store.session import Session

Later = Callable[[], Response]
"""The slow end of a page. It runs after its visit's turn and transaction, so no page waits."""


class Visit:
    def __init__(self, session: Session, cache: Cache, reader: Reader, url: Url) -> None:
        self.session, self.cache, self.reader = session, cache, reader
        cache.catch_up(reader)
        self.operations = cache.operations
        self.run = session.find_run(reader, url.get("run") or None) or BenchmarkRun("")
        # Every link names its run, or it would show another once there is a newer one.
        self.url = url.having(run=self.run.id)
        self.at = self.position(url.get("as_of") or None)
        self.past = url.get("as_of") not in ("", "now")
        self.categories = list(dict.fromkeys(map(category_key, url.all("category"))))
        self.filter = AddressFilter(url, lambda: self.facts, cache.stand_ins)
        self.where = self.filter.texts
        if self.where != url.all("where"):
            self.url = self.url.having(where=self.where)

    def position(self, point: str | None, since: bool = False) -> int:
        return position_of(self.reader, self.run.id, point, since)

    @cached_property
    def newer_run(self) -> BenchmarkRun | None:
        """The run that an address without one opens, if that is newer or has taken this one in."""
        try:
            usual = self.session.find_run(self.reader)
        except InputError:  # A shared store may hold several that could be meant.
            return None
        if usual and (usual.created_at > self.run.created_at or usual.id == self.run.merged_into):
            return usual
        return None

    @cached_property
    def head(self) -> Head:
        return self.reader.head(self.at)

    @cached_property
    def whole(self) -> ScoresAt:
        """The scores before any filter."""
        return self.cache.scores.at(self.reader, self.run.id, self.at)

    @cached_property
    def scores(self) -> ScoresAt:
        """The scores under every filter."""
        return self._shown(self.sliced.scores) if self.sliced else self.unsliced

    @cached_property
    def unsliced(self) -> ScoresAt:
        """The scores under every filter but `where`."""
        return self.scores_at(self.at)

    @cached_property
    def sliced(self) -> SlicedScores | None:
        """What `where` leaves of all the models, if the address has it."""
        if not (self.where and self.whole.evals):
            return None
        where = self.filter.meant()
        return self.cache.slices.at(self.reader, self.run, self.at, where, self.categories)

    @cached_property
    def facts(self) -> RunFacts:
        return RunFacts(self.reader, self.run, self.at)

    def matches(self, eval_run: str) -> bool:
        """Tell whether `where` leaves an eval run."""
        return not self.sliced or eval_run in self.sliced.eval_runs

    @cached_property
    def of_all_models(self) -> ScoresAt:
        """The scores under every filter but those on models."""
        if self.sliced:
            return self.sliced.of_all_models
        return self.whole.narrowed(self.categories, ())

    def scores_at(self, position: int) -> ScoresAt:
        return self._shown(
            self.cache.scores.at(self.reader, self.run.id, position), self.categories
        )

    def _shown(self, scores: ScoresAt, categories: Sequence[str] = ()) -> ScoresAt:
        return scores.narrowed(categories, [each for each in scores.names if not self.shows(each)])

    @cached_property
    def models(self) -> list[str]:
        """Those that the filters leave, best first."""
        return [each.model for each in self.scores.card().models]

    @cached_property
    def display_names(self) -> dict[str, str]:
        definition = self.whole.definition
        return shown_names(definition, {*self.whole.names, *definition.models})

    def name(self, model: str) -> str:
        return self.display_names.get(model, model)

    def model_choices(self, chosen: str) -> list[tuple[str, str]]:
        """List a menu's models with their names. It has `chosen` even if the filters do not."""
        return [(model, self.name(model)) for model in sorted({*self.unsliced.names, chosen})]

    def card(self, by: str | None = None) -> Scorecard:
        card = self._with_notes(replace(self.scores.card(by), names=self.display_names))
        card = among_all(card, self.of_all_models.card(by))
        if by == "group":
            rows = [replace(row, name=self.url.name(row.name, "group")) for row in card.rows]
            card = replace(card, rows=rows)
        run, (position, head, _) = self.run.id or None, self.head
        return replace(card, run=run, position=position, head=head, categories=self.categories)

    def _with_notes(self, card: Scorecard) -> Scorecard:
        told = self.sliced.card if self.sliced else None
        if told and not self.url.private:
            own = {each.model: told.selections[each.model] for each in card.models}
            return replace(
                card, where=told.where, notes=told.notes, faults=told.faults, selections=own
            )
        faults = told.faults if told else known_faults(self.reader, self.run.id, self.at)
        if self.url.private:  # A fault names files, and may quote them or a case's values.
            faults = ["The privacy switch hides what it is."] * len(faults)
        card = replace(card, where=self.where)
        return with_faults(card, faults).with_selections(self._selections)

    @cached_property
    def label_book(self) -> LabelBook:
        return LabelBook(self.reader, self.run, self.at)

    def corrected(self, card: Scorecard) -> Scorecard:
        """Add the corrected scores, or what they lack, once a sample has been drawn."""
        # The sample is of all the evals, so no slice has a corrected score.
        if self.sliced or not self.label_book.draw_events:
            return card
        found = corrections(self.label_book, self.scores.evals, self.categories)
        return with_corrections(card, found)

    @cached_property
    def _selections(self) -> dict[str, SelectionSummary]:
        """A judge's name may hold that of a group, which the privacy switch hides."""
        return {
            model: replace(
                each, without_scores={self.url.judge(j): n for j, n in each.without_scores.items()}
            )
            for model, each in selections_of(self.reader, self.run.id, self.at).items()
        }

    def refuse_if_private(self) -> None:
        """Raise `InputError` for a page that is all recorded text, under the privacy switch."""
        if self.url.private:
            raise InputError("The privacy switch hides recorded text.")

    def recording(self, address: str | None) -> Recording:
        return self.cache.recording(self.reader, address)

    def evidence(self, address: str | None) -> Evidence:
        return Evidence(self.recording(address), address, self.reader.blob)

    def shows(self, model: str) -> bool:
        facets = {"lab": lab_of(model), "family": family_of(model), "model": model}
        asked = (name for name in facets if self.url.all(name))
        return all(facets[name] in self.url.all(name) for name in asked)

    @cached_property
    def steps(self) -> list[HistoryStep]:
        return self.cache.steps(self.run.id)

    @cached_property
    def running(self) -> bool:
        return is_running(self.session.ledger, self.operations, self.run.id)

    @property
    def stamp(self) -> str:
        """A mark of the store's state.

        Changes whenever a page may have. A killed operation changes it without an event.
        """
        return f"{self.operations.head.hash[:16]}-{self.running:d}"

    def render(self, template: str, status: int = 200, /, **values: object) -> Response:
        return render(template, status, visit=self, url=self.url, **values)
