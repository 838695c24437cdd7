"""Reads each eval's `early_stop`, and says where it cannot be acted on."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from openeval.core.benchmark.contracts import AgentSettings
from openeval.core.benchmark.definition import Definition
from openeval.core.benchmark.early_stop import EarlyStop, judges_prefixes
from openeval.core.benchmark.settings import EarlyStopTable, EvalSettings
from openeval.core.benchmark.settings_errors import SettingsFiles
from openeval.core.codec import ReadBlob, loads
from openeval.core.errors import InputError, suggestion
from openeval.core.extensions.members import member
from openeval.core.extensions.registry import Registry
from openeval.core.text import first_few

_MOST_NAMED = 5


@dataclass
class EarlyStops:
    """What a benchmark's `early_stop` settings come to."""

    by_folder: dict[str, EarlyStop] = field(default_factory=dict)
    refusals: dict[str, InputError] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)


def read_early_stops(
    own_files: Mapping[str, SettingsFiles],
    definition: Definition,
    registry: Registry,
    read_blob: ReadBlob,
) -> EarlyStops:
    """Work out whose runs are checked in each folder. What is left out gets a notice."""
    found, idle = EarlyStops(), defaultdict[str, list[str]](list)
    for name, files in own_files.items():
        if "early_stop" not in files.values:
            continue
        if not (given := files.validate(EvalSettings).early_stop):
            continue
        table, key = EarlyStopTable() if given is True else given, files.spelling("early_stop")
        wanted = definition.models if table.only_models is None else table.only_models
        agents = {m: loads(read_blob(at))["agent"] for m, at in definition.models.items()}
        models, causes = _checked_models(wanted, agents, registry)
        judges = definition.judges(definition.lineage(name)).items()
        kinds = {j: loads(read_blob(ref.spec))["kind"] for j, ref in judges if not ref.only_tags}
        if not definition.folders[name].prompt:
            models, causes = [], ["it has no prompt of its own"]
        elif others := [j for j, kind in kinds.items() if not judges_prefixes(registry, kind)]:
            models, causes = [], [f"the judge {others[0]} needs the finished run"]
            # That is an error in the other tool, so no benchmark of its own is turned away.
            if files.are_foreign:
                message = f"'{key}' cannot be used: {causes.pop()}. Remove one of them."
                found.refusals[name] = files.error(message, "early_stop")
        for cause in causes:
            idle[f"{key} stops no run where {cause}"].append(name)
        if models:
            limits = table.model_dump(exclude={"only_models"}, exclude_none=True)
            found.by_folder[name] = EarlyStop(**limits, models=models)
    for said, names in idle.items():
        found.notices.append(f"{said}: {first_few(names, _MOST_NAMED)}.")
    return found


def _checked_models(
    wanted: Collection[str], agents: Mapping[str, str], registry: Registry
) -> tuple[list[str], list[str]]:
    """Return the models that can be checked, and why each of the others cannot."""
    models, causes = [], []
    for model in wanted:
        if model not in agents:
            hint = suggestion(model, agents).rstrip(".")
            causes.append(f"only_models names the unknown model {model} ({hint})")
        elif member(registry.get("candidates", agents[model]), AgentSettings, "has_checkpoints"):
            models.append(model)
        else:
            causes.append(f"the agent is '{agents[model]}', which has no checkpoints")
    return models, list(dict.fromkeys(causes))
