from pathlib import Path
from shlex import quote

import click


@click.command("init")
@click.argument("folder", metavar="[DIR]", required=False)
@click.option("--plugin", is_flag=True, help="Write a package with a plugin judge instead.")
@click.option("--benchmark", default=".", metavar="DIR", help="The same as DIR.")
@click.option("--store", expose_value=False, hidden=True)
@click.option("--run", expose_value=False, hidden=True)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(folder: str | None, plugin: bool, benchmark: str, as_json: bool) -> None:
    """Write a starter benchmark, or a plugin."""
    from openeval.cli.starters import plugin_name, write_benchmark, write_plugin
    from openeval.cli.terminal import say, say_json

    if folder and benchmark != "." and Path(folder) != Path(benchmark):
        raise click.UsageError("Name the folder once: as DIR, or with --benchmark.")
    target = Path(folder or benchmark)
    if plugin:
        written, judge = write_plugin(target), plugin_name(target)
        facts = {"plugin": str(target), "judge": judge}
        steps = [
            f"Next: cd {quote(str(target))} && pip install -e '.[test]' && pytest",
            f"Then enable it with [judges.{judge}] in benchmark.toml.",
        ]
    else:
        written, facts = write_benchmark(target), {"benchmark": str(target)}
        where = "" if target == Path() else f" --benchmark {quote(str(target))}"
        steps = [f"Next: openeval run{where}"]
    if as_json:
        say_json({**facts, "files": written})
    else:
        say(*(f"Wrote {name}" for name in written), "", *steps)
