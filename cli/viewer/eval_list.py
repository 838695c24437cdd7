"""The list of the Evals screen, which an eval's and an eval run's pages go on with."""

from functools import cached_property

from openeval.cli.viewer.visit import Visit
from openeval.core.benchmark.criteria import category_key
from openeval.core.events.slots import SlotKey
from openeval.core.scoring.aggregate import EvalScores
from openeval.core.scoring.rows import NO_GROUP
from openeval.store.live.eval_search import search_evals
from openeval.store.live.navigation import neighbours
from openeval.store.live.score_cache import ScoresAt


class EvalList:
    """The evals that the address asks for, within the filters that every screen has."""

    def __init__(self, visit: Visit) -> None:
        self._visit, self._url = visit, visit.url.of_list()
        self.only, self.within = self._url.all("only"), self._url.all("within")

    @cached_property
    def scores(self) -> ScoresAt:
        """The scores of `only` some models, and `within` some categories, if it names any."""
        scores = self._visit.scores
        hidden = [model for model in scores.names if self.only and model not in self.only]
        return scores.narrowed(map(category_key, self.within), hidden)

    @cached_property
    def models(self) -> list[str]:
        """Its models, best first."""
        return [model for model in self._visit.models if model in self.scores.names]

    def evals(self, kept: str | None = None) -> list[EvalScores]:
        """List the evals in order. `kept` stays even if its scores no longer match."""
        url, found = self._url, self.scores.evals
        if kept and kept not in (listed := self.scores.by_id):
            every = self._visit.unsliced.evals
            found = [listed.get(e.eval, e) for e in every if e.eval in listed or e.eval == kept]
        if group := url.get("group"):
            names = {n for n in self.scores.groups if group in (n, url.stand_in(n, "group"))}
            found = [each for each in found if (each.group or NO_GROUP) in names]
        text, show, order = url.get("q"), url.get("show"), url.get("order")
        return search_evals(found, self.models, text, show, order, kept)

    def neighbours(self, slot: SlotKey) -> tuple[str | None, str | None]:
        """Find the eval runs before and after a slot, even once an override has mended its eval."""
        visit, order = self._visit, [each.eval for each in self.evals(kept=slot.eval)]
        return neighbours(visit.reader, visit.run.id, visit.at, order, self._keeps, slot)

    def _keeps(self, slot: SlotKey, eval_run: str) -> bool:
        return slot.model in self.models and self._visit.matches(eval_run)
