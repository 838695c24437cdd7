"""A large store with a history, written straight to the log."""

import random

from openeval.core.benchmark.criteria import CriterionDefinition
from openeval.core.benchmark.definition import Definition, Folder, JudgeRef, JudgeSpec
from openeval.core.codec import compact
from openeval.core.events.payloads import (
    BenchmarkRunCreated,
    DefinitionAdopted,
    EvalRun,
    JudgeRun,
    OperationFinished,
    OperationStarted,
)
from openeval.core.events.slots import Slot, SlotKey
from openeval.core.judging.judgment import CriterionScore, JudgeDetail, Judgment
from openeval.core.recording.citations import Citation
from openeval.core.recording.model import Message, Recording, ToolCall

RUN = "run_large"
CATEGORIES = ("coding", "agents", "general", "specification", "misalignment", "verification")
_ANSWER = "The query binds its parameter."


def fill(session, evals, models, repetitions, judges=2):
    """One operation a model. Each judge has three criteria, and later models do better."""
    chance = random.Random(7)
    criteria = {f"judge{j}": [f"check_{j}_{c}" for c in range(3)] for j in range(judges)}
    with session.write() as writer:
        specs, definition = _define(writer, criteria)
        writer.append(RUN, BenchmarkRunCreated(), DefinitionAdopted(definition))
        recording = writer.put(_recording().encode())
    clock = 1_800_000_000_000_000
    for rank, model in enumerate(models):
        skill = 0.4 + 0.45 * rank / len(models)
        with session.write() as writer:
            details, records, slots = {}, [], {}
            for key in (SlotKey(e, model, r + 1) for e in evals for r in range(repetitions)):
                name, clock = f"{rank:02}_{len(slots):07}", clock + 900_000
                timed = {"started_at": clock, "elapsed_ms": chance.uniform(500, 9000)}
                cost = chance.uniform(0.001, 0.004 * (rank + 1))
                run = EvalRun(f"eval_{name}", *key, recording=recording, cost_usd=cost, **timed)
                records.append(run)
                slot = Slot(run.id, group=key.eval.rpartition("/")[0])
                for judge, ids in criteria.items():
                    scores = {each: int(chance.random() < skill) for each in ids}
                    if (outcome := tuple(scores.items())) not in details:
                        details[outcome] = writer.put(_detail(scores, recording))
                    judged = JudgeRun(
                        f"judge_{name}_{judge}",
                        run.id,
                        judge,
                        "completed",
                        scores,
                        details[outcome],
                        specs[judge],
                        **timed,
                    )
                    records.append(judged)
                    slot = slot.judged(judge, judged.id)
                slots[key] = slot
            writer.append(RUN, OperationStarted("run", len(slots), len(slots) * judges), *records)
            writer.select(RUN, "judged", slots.items())
            writer.append(RUN, OperationFinished("completed"))


def _define(writer, criteria):
    specs, refs, count = {}, [], 0
    for judge, ids in criteria.items():
        specs[judge] = writer.put_json(compact(JudgeSpec(judge, criteria=ids)))
        labels = [
            CriterionDefinition(each, each.replace("_", " "), (CATEGORIES[(count + n) % 6],))
            for n, each in enumerate(ids)
        ]
        refs.append(JudgeRef(specs[judge], judge, tuple(labels)))
        count += len(ids)
    return specs, writer.put(Definition("large", folders={"": Folder(judges=tuple(refs))}).encode())


def _recording():
    calls = [
        ToolCall(f"t{n}", "shell", input={"command": "ls"}, content="a.sql\n" * 300)
        for n in range(4)
    ]
    items = [Message("m0", "user", "Write a query."), *calls, Message("m1", "assistant", _ANSWER)]
    return Recording("Write a query.", _ANSWER, items)


def _detail(scores, recording):
    cited = [Citation("response", quote="binds", recording=recording, rendering="1", span=[10, 15])]
    judged = {
        name: CriterionScore(value, f"It earns {value}.", cited) for name, value in scores.items()
    }
    return JudgeDetail(Judgment(judged)).encode()
