from typing import Any

from openeval.cli import options
from openeval.cli.invocation import Invocation, model_names, subcommand


@subcommand("add-models")
@model_names
@options.spending
def command(call: Invocation, models: tuple[str, ...], model: tuple[str, ...], **given: Any) -> int:
    """Add models to the run, and do all outstanding work."""
    from openeval.store.commands.models import add_models

    return call.work(add_models, *models, *model, **given)
