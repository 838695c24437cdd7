"""Judges the recordings of an `evaluate` in the caller's process.

No later command could run these judges, so all their scores of a recording are stored as one
imported judgment, which stays selected for as long as its recording does.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

from openeval.core.benchmark.definition import JudgeSpec
from openeval.core.chunking import chunked
from openeval.core.events.ids import derived_id, rising_id
from openeval.core.events.payloads import EvalRun, JudgeRun
from openeval.core.events.slots import IMPORTED
from openeval.core.judging.judgment import CriterionScore, JudgeDetail, Judgment, stored_tags
from openeval.core.judging.run import JudgeJob, JudgeOutcome, Judging
from openeval.core.judging.tags import TagValue
from openeval.core.models.cost import Cost
from openeval.core.models.delivery import shaping_settings
from openeval.core.models.types import ModelConfig
from openeval.core.models.wallet import JUDGES, Tab, Wallet
from openeval.core.running.host import Host
from openeval.store.evaluating.calls import awaited, each_result
from openeval.store.evaluating.judges import FunctionJudge
from openeval.store.evaluating.recordings import commit_in_groups
from openeval.store.ledger.writer import Operation
from openeval.store.session import Session
from openeval.store.work.spending import SpendingNotes

_READ_AT_ONCE = 200


class _Judged(NamedTuple):
    """What each judge made of one eval run. One that has no evidence has no outcomes."""

    run: EvalRun
    outcomes: dict[str, JudgeOutcome]
    tab: Tab

    @property
    def is_whole(self) -> bool:
        return bool(self.outcomes) and not any(each.error for each in self.outcomes.values())


class Panel:
    """Has some judges grade eval runs, and stores their judgments."""

    def __init__(
        self,
        session: Session,
        run: str,
        operation: Operation,
        judges: Sequence[FunctionJudge],
        host: Host,
        model: ModelConfig | None,
        wallet: Wallet,
        optional: Sequence[str] = (),
    ) -> None:
        self._session, self._run, self._operation = session, run, operation
        self._judges, self._host, self._model, self._wallet = judges, host, model, wallet
        self._notes = SpendingNotes(run, wallet, [JUDGES] if model else [])
        self._criteria: dict[str, dict[str, None]] = {each.name: {} for each in judges}
        returned = {each.name: each.returned_tags() for each in judges}
        self._tags = {name: {tag.id for tag in each.tags} for name, each in returned.items()}
        self._taggers = {name for name, each in returned.items() if each.are_all}
        """The judges that are known to give tags and no score."""
        self._version: list[object] = [
            model and [model.ref, shaping_settings(model.settings), model.options, model.server],
            [j.outline() for j in judges],
        ]
        self._optional = sorted(optional)
        if optional:
            self._version.append(self._optional)
        self._tabs: set[Tab] = set()
        self._incomplete: list[_Judged] = []
        self._costs: list[Cost] = []
        self._partial: dict[str, str] = {}
        """By eval run, the judge runs that are not whole, and so have ids of their own."""

    @property
    def spent(self) -> Cost:
        """What the judge model has cost."""
        return Cost.total([*self._costs, self._wallet.unrecorded])

    def judge(self, runs: Iterable[str], at_once: int) -> None:
        """Give some eval runs a judge run each. What these judges have done is reused."""
        try:
            self._commit([])
            with closing(each_result(self._grade, self._due(runs), at_once)) as results:
                commit_in_groups(results, self._take)
        finally:
            self._notes.stop()
            self._commit(self._incomplete, is_last=True)

    def judgment_of(self, run: str) -> str | None:
        """Return the id of the judge run that `judge` gave an eval run, if there are judges."""
        return (self._partial.get(run) or self._id(run)) if self._judges else None

    def _id(self, run: str) -> str:
        return derived_id("judge", run, self._version)

    def _due(self, runs: Iterable[str]) -> Iterator[tuple[EvalRun, bytes]]:
        """Yield the eval runs that are not judged yet, with their recordings."""
        for some in chunked(runs, _READ_AT_ONCE):
            with self._session.ledger.read() as reader:
                judged = {each.eval_run for each in reader.judge_runs(map(self._id, some)).values()}
                due = reader.eval_runs(each for each in some if each not in judged)
                blobs = reader.blobs.many(run.recording or "" for run in due.values())
            yield from ((due[id], blobs[due[id].recording or ""]) for id in some if id in due)

    def _grade(self, work: tuple[EvalRun, bytes]) -> _Judged:
        (run, recording), outcomes = work, {}
        self._tabs.add(tab := Tab(self._wallet))
        for judge in self._judges if run.has_evidence else ():
            spec = JudgeSpec(
                judge.name,
                distribution="evaluate()",
                alias=judge.alias,
                optional=judge.own_ids(self._optional),
            )
            job = JudgeJob(spec, "", recording, run.recording, run)
            judging = Judging(job)
            meter = self._host.meter(self._model, account=tab) if self._model else None
            try:
                result = awaited(judging.start(judge, self._host.read_blob, meter))
                outcome = judging.finish(judge.result_of(result))
            except (Exception, SystemExit) as error:
                outcome = judging.fail(error)
            outcomes[judge.name] = outcome.metered(meter, job.timeout_s)
        return _Judged(run, outcomes, tab)

    def _take(self, results: list[_Judged]) -> None:
        """Commit the whole results, and keep the others for the end.

        A failed judge leaves its criteria unresolved, and only the end shows what they are.
        """
        for each in results:
            for name, outcome in each.outcomes.items():
                self._criteria[name] |= dict.fromkeys(outcome.values)
                tags = stored_tags(outcome.encoded, {})
                self._tags[name].update(tags)
                if tags and not outcome.values:
                    self._taggers.add(name)
        self._incomplete += (each for each in results if not each.is_whole)
        self._commit([each for each in results if each.is_whole])

    def _commit(self, results: list[_Judged], is_last: bool = False) -> None:
        made = [(each.tab, *self._judge_run(each)) for each in results]
        costs = {tab: record.cost_usd for tab, record, _ in made}
        if self._model:
            awaited(self._close(dict.fromkeys(self._tabs if is_last else (), 0.0) | costs))
        self._tabs -= costs.keys()
        if made or self._notes.is_due:
            with self._session.ledger.write(self._operation) as writer:
                writer.put_all({at: data for _, _, blobs in made for at, data in blobs.items()})
                writer.append(self._run, *(record for _, record, _ in made))
                self._notes.write(writer)
        if is_last:
            self._partial |= {record.eval_run: record.id for _, record, _ in made}
        self._costs += (Cost(None, usd or 0, usd is None) for usd in costs.values() if usd != 0)

    async def _close(self, costs: dict[Tab, float | None]) -> None:
        """Close some tabs in the event loop, the only place where the wallet changes."""
        for tab, usd in costs.items():
            tab.close(usd)

    def _judge_run(self, judged: _Judged) -> tuple[JudgeRun, dict[str, bytes]]:
        outcomes = list(judged.outcomes.values())
        if judged.is_whole and len(outcomes) == 1:
            (outcome,) = outcomes
        else:
            detail = self._merged(judged)
            costs = [each.cost_usd for each in outcomes]
            usd = None if None in costs else sum(filter(None, costs))
            values, encoded = detail.judgment.values, detail.encode()
            outcome = JudgeOutcome("completed", values, None, encoded, 0, 0, usd)
        address, blobs = outcome.store(list(self._operation.secrets()), bool(self._model))
        record = JudgeRun(
            self._id(judged.run.id) if judged.is_whole else rising_id("judge"),
            judged.run.id,
            IMPORTED,
            scores=outcome.values,
            detail=address,
            cost_usd=outcome.cost_usd,
            tags=stored_tags(outcome.encoded, blobs),
        )
        return record, blobs

    def _merged(self, judged: _Judged) -> JudgeDetail:
        scores: dict[str, CriterionScore] = {}
        tags: dict[str, TagValue] = {}
        details = {name: outcome.detail for name, outcome in judged.outcomes.items()}
        for name, criteria in self._criteria.items():
            detail = details.get(name, JudgeDetail(error="The run has nothing to judge."))
            owed = criteria or ([] if name in self._taggers else [name])
            unresolved = dict.fromkeys(owed, CriterionScore(None, detail.error or ""))
            for id, score in (unresolved if detail.error else detail.judgment.scores).items():
                clash = CriterionScore(None, f"Two judges score '{id}'. Give each its own id.")
                scores[id] = clash if id in scores else replace(score, source=name)
            untold = dict.fromkeys(sorted(self._tags[name]), TagValue(None, detail.error or ""))
            for id, tag in (untold if detail.error else detail.judgment.tags).items():
                twice = TagValue(None, f"Two judges give the tag '{id}'. Give each its own id.")
                tags[id] = twice if id in tags else replace(tag, source=name)
        output = {name: d.judgment.output for name, d in details.items() if d.judgment.output}
        transcript = [turn for each in details.values() for turn in each.transcript]
        return JudgeDetail(Judgment(scores, output or None, tags), transcript=transcript)
