"""Names the slots of a Harbor job's trials, finished or not."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from openeval import ImportOptions
from openeval.plugins.importers.harbor.trial import HarborTrial


class Cell(NamedTuple):
    """What the repetitions of one task by one candidate share."""

    group: str
    eval: str
    model: str


class Names:
    """The names in one job.

    Only a result has the name that a task gives itself, or the model that an agent chose. A trial
    without one takes these from the finished trials that were configured like it.
    """

    def __init__(self, trials: Sequence[HarborTrial], options: ImportOptions) -> None:
        self._options = options
        finished = [trial for trial in trials if trial.finished]
        self._by_path = {each.config.task_path: each for each in finished if each.config.task_path}
        self._by_name = {(each.config.dataset, each.config.task): each for each in finished}
        self._models = {(each.config.agent, each.config.model): each.model for each in finished}
        self._prefixes: dict[str, set[str]] = {}
        for each in finished:
            prefixes = self._prefixes.setdefault(each.config.dataset, set())
            prefixes.add(each.task.removesuffix(each.config.task))
        candidates = {(self._model(trial), trial.config.agent) for trial in trials}
        self._agents = Counter(model for model, _ in candidates)

    def of(self, trial: HarborTrial) -> Cell:
        """Return a trial's group, eval and model. Agents that share a model are variants of it."""
        (dataset, task), model = self._task(trial), self._model(trial)
        group = self._options.task or dataset or "harbor"
        variant = f"#{trial.config.agent}" if self._agents[model] > 1 else ""
        return Cell(group, f"{group}/{task}", self._options.model or model + variant)

    def _model(self, trial: HarborTrial) -> str:
        configured = trial.config.agent, trial.config.model
        return trial.model if trial.finished else self._models.get(configured, trial.model)

    def _task(self, trial: HarborTrial) -> tuple[str, str]:
        config = trial.config
        if trial.finished:
            return trial.dataset, trial.task
        by_name = self._by_name.get((config.dataset, config.task))
        if like := self._by_path.get(config.task_path) or by_name:
            return like.dataset, like.task
        # Where every finished task is `org/<its folder>`, this one will be too.
        prefix, *others = self._prefixes.get(config.dataset) or {""}
        shared = prefix.endswith("/") and not others and "/" not in trial.task
        return trial.dataset, prefix + trial.task if shared else trial.task
