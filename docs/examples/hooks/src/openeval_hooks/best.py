"""A command, which `openeval best` runs. It could set an exit code with `sys.exit`."""

import click

import openeval


@click.command()
@click.option("--benchmark", default=".")
def best(benchmark):
    """Name the model that is sure of the highest score."""
    with openeval.open(benchmark) as results:
        top = max(results.scores().models, key=lambda score: score.bounds.lower)
    click.echo(f"The best is {top.model}.")
