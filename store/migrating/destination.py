"""What the last step of a migration writes to, and what it may learn of today's benchmark."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from os.path import relpath
from pathlib import Path

from openeval.core.benchmark.contracts import AgentSettings, FileJudges
from openeval.core.benchmark.definition import Setup
from openeval.core.benchmark.extension_tables import read_files
from openeval.core.benchmark.layout import EvalFolder, eval_folders
from openeval.core.benchmark.settings_secrets import machine_secrets, settings_secrets
from openeval.core.benchmark.withholding import BenchmarkBuffer
from openeval.core.codec import Address, Json, compact, dumps, loads
from openeval.core.errors import InputError
from openeval.core.events.payloads import EvalRun, JudgeRun
from openeval.core.extensions.members import member
from openeval.core.extensions.registry import Registry
from openeval.core.models.types import ModelConfig
from openeval.core.recording.file_trees import files_under
from openeval.store.ledger.writer import Writer

_BATCH = 200
_RECENT_BYTES = 2 << 20


class LedgerDestination:
    """The `Destination` that appends to a ledger, in batches."""

    def __init__(self, writer: Writer, run: str, benchmark: Path, registry: Registry) -> None:
        self._writer, self._run, self._root, self._registry = writer, run, benchmark, registry
        self._waiting: list[EvalRun | JudgeRun] = []
        self._recent: dict[Address, bytes] = {}
        self._recent_bytes = 0
        self.added: Counter[str] = Counter()

    def put(self, data: bytes, base: Address | None = None) -> Address:
        """Store a blob, and keep it at hand: reading it back would end the writer's batch."""
        if self._recent_bytes > _RECENT_BYTES:
            self._recent, self._recent_bytes = {}, 0
        self._recent[address := self._writer.put(data, base)] = data
        self._recent_bytes += len(data)
        return address

    def blob(self, address: Address) -> bytes:
        """Return a stored blob."""
        return self._recent[address] if address in self._recent else self._writer.blob(address)

    def eval_run(self, id: str) -> EvalRun | None:
        """Return an eval run, if the store has it."""
        return self._writer.eval_runs([id]).get(id)

    def judge_run(self, id: str) -> JudgeRun | None:
        """Return a judge run, if the store has it."""
        return self._writer.judge_runs([id]).get(id)

    def add(self, record: EvalRun | JudgeRun) -> None:
        """Count a record, and append it with the next batch."""
        if isinstance(record, EvalRun):
            self.added["eval_runs"] += 1
        elif record.part_of is None:
            self.added["judge_runs"] += 1
        self._waiting.append(record)
        if len(self._waiting) >= _BATCH:
            self.flush()

    def flush(self) -> None:
        """Append the records that are waiting."""
        self._writer.append(self._run, *self._waiting)
        self._waiting.clear()

    def setup(self, model: str, agent: str, candidate: Mapping[str, Json]) -> Address:
        """Store the setup that loading a benchmark with these settings would give."""
        plugin = self._registry.get("candidates", agent)
        settings = {"candidate": candidate, "providers": self._providers}
        options = member(plugin, AgentSettings, "inputs")(model, settings, self._root).options
        own = self.model_settings(model) if member(plugin, AgentSettings, "uses_model") else {}
        return self._writer.put(
            self._files.marked(dumps(compact(Setup(model, agent, own, options))))
        )

    def model_settings(self, model: str) -> dict[str, Json]:
        """Return a model's settings under today's providers, with marks for their secrets."""
        settings = ModelConfig.resolve(model, self._providers).settings
        marked: dict[str, Json] = loads(self._files.marked(dumps(settings)))
        return marked

    def eval_folder(self, eval_id: str) -> Path | None:
        """Return an eval's folder, if the benchmark has it today."""
        return self._evals[eval_id].path if eval_id in self._evals else None

    def judge_files(self, eval_id: str, kind: str, trees: Sequence[str]) -> dict[str, Address]:
        """Store the files that a code judge would be frozen with today."""
        if (found := self._evals.get(eval_id)) is None:
            return {}
        paths = found.inputs(trees)
        needs: Sequence[Path] = ()
        if kind in found.known:
            with suppress(InputError):  # `check` reports a judge that does not parse.
                judge = self._registry.get("judges", kind)
                named = judge.read(found.known[kind], self._root).needs
                needs = [file for each in named for file in files_under(each)]
        inside = (
            path for path in (*paths, *needs) if path.resolve().is_relative_to(self._root.resolve())
        )
        kept = {path: self._files.put_file(path, path in needs) for path in inside}
        return {
            Path(relpath(path, self._root)).as_posix(): self.put(self._files.blobs[address])
            for path, address in kept.items()
        }

    @cached_property
    def _files(self) -> BenchmarkBuffer:
        """Keeps today's secrets out of what is stored of today's files and settings."""
        buffer = BenchmarkBuffer(self._root)
        files = read_files(self._root, self._registry, run_code=False)
        buffer.mark(machine_secrets(self._root, files) | settings_secrets(files))
        return buffer

    @cached_property
    def _evals(self) -> dict[str, EvalFolder]:
        suffixes = [loader.name for loader in self._registry.all("loaders")]
        return {
            each.id: each for each in eval_folders(self._root, FileJudges(self._registry), suffixes)
        }

    @cached_property
    def _providers(self) -> Json:
        """What a model's variant stands for, from the settings files that are not code."""
        return read_files(self._root, self._registry, run_code=False).values.get("providers", {})
