"""Chooses each model's agent, and freezes how the model is run."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from openeval.core.benchmark.agents import serving_agent, untaken
from openeval.core.benchmark.contracts import AgentSettings, Loader
from openeval.core.benchmark.conversation import PromptPart
from openeval.core.benchmark.definition import Setup
from openeval.core.benchmark.settings_errors import SettingsFiles
from openeval.core.benchmark.user_code import code_of
from openeval.core.benchmark.withholding import BenchmarkBuffer
from openeval.core.codec import Address, Json, compact, loads
from openeval.core.errors import InputError, OpenEvalError
from openeval.core.extensions.members import member
from openeval.core.extensions.registry import Registry
from openeval.core.models.types import ModelConfig


class Setups:
    """The setups of a benchmark's models, and what their agents cannot be given.

    `settings` are those of `files`, as plain tables. `cases` are the resolved paths of the files
    that `[cases]` tables name, which are no agent's sources.
    """

    def __init__(
        self,
        models: Iterable[str],
        settings: Mapping[str, Json],
        files: SettingsFiles,
        cases: Collection[Path],
        registry: Registry,
        buffer: BenchmarkBuffer,
    ) -> None:
        self._settings, self._files, self._cases = settings, files, cases
        self._registry, self._buffer = registry, buffer
        self._agents: dict[str, AgentSettings] = {}
        self.addresses = {model: self._freeze(model) for model in models}

    def shared_sources(self) -> set[str]:
        """Return the names of the files that are sources of every model's agent."""
        setups = (loads(self._buffer.blobs[at]) for at in self.addresses.values())
        each = [set(setup.get("sources", ())) for setup in setups]
        return set.intersection(*each) if each else set()

    def misfit(
        self, folder: Path, has_workspace: bool, parts: set[PromptPart]
    ) -> InputError | None:
        """Return the error for a part of an eval that one of the models would never be given."""
        for model, agent in self._agents.items():
            if problem := untaken(agent, model, parts):
                return InputError(problem, folder)
            if has_workspace and not member(agent, AgentSettings, "uses_workspace"):
                message = (
                    f"This eval has a workspace, but the agent '{agent.name}' of {model} sees no "
                    "files. Name another with `agent` under [candidate], or remove the workspace."
                )
                return InputError(message, folder)
        return None

    def unread_options(self) -> InputError | None:
        """Return the error for `[candidate.options]` that no model's agent would read."""
        agents = self._agents.values() if self._settings["candidate"].get("options") else ()
        if not agents or any(member(each, AgentSettings, "uses_options") for each in agents):
            return None
        name = min(each.name for each in agents)
        message = f"The agent '{name}' takes no `options` under [candidate]. Remove them."
        return self._files.error(message, "candidate", "options")

    def _chosen_agent(self) -> str:
        loaders = map(self._files.loader, sorted(self._files.paths))
        implied = (member(loader, Loader, "default_agent") for loader in loaders)
        named = self._settings["candidate"].get("agent") or next(filter(None, implied), None)
        return named or self._registry.default("candidates")

    def _freeze(self, ref: str) -> Address:
        registry, buffer = self._registry, self._buffer
        server = serving_agent(registry, ref)
        name = server or self._chosen_agent()
        try:
            agent = self._agents[ref] = registry.get("candidates", name)
            inputs = member(agent, AgentSettings, "inputs")(ref, self._settings, buffer.root)
        except OpenEvalError as error:
            raise self._files.error(str(error), ref if server else "agent") from None
        sources = {
            buffer.name_of(path): buffer.put_file(path, for_agent=True)
            for path in sorted(inputs.sources)
            if not (self._cases and path.resolve() in self._cases)
        }
        setup = Setup(
            ref,
            name,
            options=inputs.options,
            sources=sources,
            agent_table=registry.options("candidates", name),
            server=inputs.server,
            code=code_of(agent, registry.origin("candidates", name), buffer, for_agent=True),
            access=inputs.access,
            variables=inputs.variables,
            modules=sorted(map(buffer.name_of, inputs.modules)),
            releases=inputs.releases,
        )
        if member(agent, AgentSettings, "uses_model"):
            model = ModelConfig.resolve(ref, self._settings["providers"])
            setup = replace(
                setup, settings=model.settings, provider_options=model.options, server=model.server
            )
        return buffer.put_json(compact(setup))
