"""Runs a judge on constructed recordings, with the validation of a real run."""

import asyncio
from collections.abc import Mapping
from contextlib import closing
from copy import deepcopy
from inspect import iscoroutine
from os import PathLike
from pathlib import Path
from typing import TypeAlias

from openeval.core.benchmark.definition import JudgeSpec
from openeval.core.benchmark.judge_specs import JudgeSpecs
from openeval.core.benchmark.live_files import with_live_files
from openeval.core.benchmark.loading import plain
from openeval.core.benchmark.settings import JudgeTable, Settings
from openeval.core.benchmark.settings_errors import SettingsFiles
from openeval.core.benchmark.withholding import BenchmarkBuffer
from openeval.core.codec import Json, loads
from openeval.core.errors import InvalidJudgment
from openeval.core.events.payloads import EvalRun
from openeval.core.extensions.registry import Registry
from openeval.core.judging.judge import Judge
from openeval.core.judging.judgment import Judgment
from openeval.core.judging.run import JudgeJob, Judging
from openeval.core.models.types import ModelConfig
from openeval.core.running.executor import Pool
from openeval.core.running.host import Host
from openeval.core.running.verify import verify
from openeval.store.testing.checks import must_work, require
from openeval.store.testing.recordings import Sample, awkward_recordings, recording
from openeval.store.testing.scripted import ScriptedModel
from openeval.store.work.event_loop import run_to_end

JudgeOrFile: TypeAlias = Judge | str | PathLike[str]
Options: TypeAlias = Mapping[str, Json]

_MODEL = ModelConfig.resolve(f"{ScriptedModel.name}/judge", {})


def judged(
    judge: JudgeOrFile,
    sample: Sample | str,
    options: Options | None = None,
    *,
    model: ScriptedModel | None = None,
) -> Judgment:
    """Return a plugin judge's, or a judge file's, judgment of a recording or a plain response."""
    with closing(_Loaded(judge, options, model)) as loaded:
        return loaded.judge(recording(sample) if isinstance(sample, str) else sample)


def check_judge(
    judge: JudgeOrFile,
    options: Options | None = None,
    *,
    data: Mapping[str, Json] | None = None,
    files: Mapping[str, str | bytes] | None = None,
    model: ScriptedModel | None = None,
) -> None:
    """Try a judge on awkward recordings, and raise `ContractError` at its first fault.

    It must give a valid judgment of each, and the same one twice. `data` and `files` are the case
    and the workspace, for a judge that reads them.
    """
    with must_work("to load"):
        loaded = _Loaded(judge, options, model)
    samples, before = awkward_recordings(data, files), deepcopy(loaded.spec.options)
    first: dict[str, Judgment] = {}
    with closing(loaded):
        for name in [*samples, *reversed(samples)]:
            with must_work(f"on {name}"):
                judgment = loaded.judge(samples[name])
            require(judgment.scores, f"It returned no 'scores' for {name}.")
            require(loaded.spec.options == before, "It changed its options, which are shared.")
            require(
                first.setdefault(name, judgment).values == judgment.values,
                f"It scored {name} in two ways. A judgment is reused, so it must be repeatable.",
            )


class _Loaded:
    """An object runs here, so that its errors are raised as they are. A file runs in a worker."""

    def __init__(self, judge: JudgeOrFile, options: Options | None, model: ScriptedModel | None):
        registry = Registry.discover()
        registry.put("models", model or ScriptedModel())
        self._root = Path(judge).resolve().parent if isinstance(judge, str | PathLike) else Path()
        self._buffer = BenchmarkBuffer(self._root)
        self._host = Host(registry, with_live_files(self._root, self._buffer.original))
        specs = JudgeSpecs(Settings(judge=JudgeTable(model=_MODEL.ref)), registry, self._buffer)
        if isinstance(judge, str | PathLike):
            ref = specs.from_file(Path(judge).name.lower(), Path(judge).resolve())
        else:
            registry.put("judges", judge)
            (ref,) = specs.from_plugins({judge.name: dict(options or {})}, SettingsFiles({}))
        self._address, self.spec = ref.spec, JudgeSpec(**loads(self._buffer.blobs[ref.spec]))
        self._loop = asyncio.Runner()
        self._pool: Pool | None = None
        if self.spec.entry:
            executor = registry.get("executors", registry.default("executors"))
            self._pool = self._loop.run(executor.open("", self._host, 1))

    def judge(self, sample: Sample) -> Judgment:
        job, host = self._job(sample), self._host
        if self._pool:
            outcome = self._loop.run(self._pool.judge(job))
            if outcome.error:
                raise InvalidJudgment(outcome.error)
            return outcome.detail.judgment
        judging = Judging(job)
        result = judging.start(
            host.registry.get("judges", self.spec.kind),
            host.read_blob,
            host.meter(job.model) if job.model else None,
            lambda request: run_to_end(verify(request, job, host)),
        )
        result = self._loop.run(result) if iscoroutine(result) else result
        return judging.finish(result).detail.judgment

    def close(self) -> None:
        if self._pool:
            self._loop.run(self._pool.close())
        self._loop.close()

    def _job(self, sample: Sample) -> JudgeJob:
        self._buffer.blobs.update(sample.blobs)
        encoded, root = sample.recording.encode(), str(self._root.resolve())
        address = self._buffer.put(encoded)
        return JudgeJob(
            self.spec,
            self._address,
            encoded,
            address,
            EvalRun("eval_sample", "sample", "test/model", 1, recording=address),
            model=_MODEL if self.spec.model else None,
            isolation=[plain(Settings()), root, [], {}],
            root=root,
        )
