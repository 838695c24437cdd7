from typing import Any

from openeval.cli import options
from openeval.cli.invocation import Invocation, model_names, subcommand


@subcommand("remove-models")
@model_names
@options.reason
def command(
    call: Invocation, models: tuple[str, ...], model: tuple[str, ...], **given: Any
) -> None:
    """Take models out of the scores. Their results stay in history."""
    from openeval.store.commands.models import remove_models

    call.change(remove_models, *models, *model, **given)
