"""The names under which models are shown. Whatever is stored or parsed has their ids."""

from collections import Counter
from collections.abc import Iterable, Mapping

from openeval.core.benchmark.definition import Definition
from openeval.core.codec import Json


def given_names(providers: Mapping[str, Json]) -> dict[str, str]:
    """Return each `display_name` under `[providers]`, by `provider/model`."""
    return {
        f"{provider}/{model}": own["display_name"]
        for provider, table in providers.items()
        for model, own in table.get("models", {}).items()
        if "display_name" in own
    }


def shown_names(definition: Definition, models: Iterable[str]) -> dict[str, str]:
    """Name those of `models` that have a name. One that would look like another gains its id."""
    known, wanted = definition.migrated_names | definition.model_names, dict[str, str]()
    for model in models:
        plain, _, variant = model.partition("#")
        name = known.get(plain)
        wanted[model] = model if name is None else f"{name} ({variant})" if variant else name
    uses = Counter(name.casefold() for name in wanted.values())
    return {
        model: f"{name} ({model})" if uses[name.casefold()] > 1 else name
        for model, name in wanted.items()
        if name != model
    }
