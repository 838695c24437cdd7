"""docs/commands.md is made from the commands themselves. Run this file to write it again."""

import inspect
import subprocess
from pathlib import Path

import click

from openeval import Results
from openeval.cli.main import cli

PAGE = Path(__file__).resolve().parents[2] / "docs" / "commands.md"
SHARED = {"benchmark", "store", "run", "as_json"}
INTRODUCTION = """\
# Commands

This reference is generated from the commands' own help. Each command but `init` and `view` is also
a [method in Python](api.md#results). Data goes to stdout and progress to stderr. A `POINT` is a log
position, a time or a snapshot's name. [Plugins](plugins.md) may add commands.

| Every command takes | |
|---|---|
| `--benchmark DIR` | The benchmark folder. Default: the current one. |
| `--store PATH\\|URL` | Default: `$OPENEVAL_STORE`, else `results/openeval.db` in the benchmark. |
| `--run ID` | An id, a prefix of one, or a migrated folder's name. Default: the newest run that is not merged into another. |
| `--json` | Print JSON. |

| Exit code | |
|---|---|
| 0 | Done |
| 1 | Some work or a check failed. Where a gate is given, it alone decides. |
| 2 | Bad usage or input |
| 3 | Nothing failed, and [batches](running.md#pay-half-with-batches) are still open |
| 130 | Interrupted |

For shell completion, add one line to your shell's start-up file:

```sh
eval "$(_OPENEVAL_COMPLETE=bash_source openeval)"     # or zsh_source
_OPENEVAL_COMPLETE=fish_source openeval | source      # fish
```
"""


def commands():
    context = click.Context(cli)
    return [cli.get_command(context, name) for name in cli.list_commands(context)]


def reference():
    lines = [INTRODUCTION]
    for command in commands():
        context = click.Context(command)
        usage = " ".join([command.name, *command.collect_usage_pieces(context)[1:]])
        lines += [
            f"## {command.name}",
            "",
            f"`openeval {usage}`",
            "",
            inspect.cleandoc(command.help).replace("<", "&lt;"),
            "",
        ]
        records = [
            each.get_help_record(context) for each in command.params if each.name not in SHARED
        ]
        rows = [
            (name.replace("|", "\\|"), text.split("  [")[0].replace("|", "\\|"))
            for name, text in filter(None, records)
            if name.startswith("-")
        ]
        if rows:
            lines += [
                "| Option | |",
                "|---|---|",
                *(f"| `{name}` | {text} |" for name, text in rows),
                "",
            ]
    return "\n".join(lines)


def test_the_reference_is_current():
    assert PAGE.read_text() == reference(), "run: make docs"


def test_each_command_has_the_shared_options_and_a_method():
    for command in commands():
        spellings = {name for each in command.params for name in each.opts}
        assert {"--benchmark", "--store", "--run", "--json"} <= spellings, command.name
        method = {"import": "import_"}.get(command.name, command.name.replace("-", "_"))
        assert hasattr(Results, method) or command.name in ("init", "view")


def test_the_shell_completes_commands_and_options(bench):
    def complete(*words):
        variables = {
            "_OPENEVAL_COMPLETE": "bash_complete",
            "COMP_WORDS": " ".join(words),
            "COMP_CWORD": str(len(words) - 1),
        }
        return bench.cli(env=variables, stdin=subprocess.DEVNULL).stdout.split()

    assert complete("openeval", "rej") == ["plain,rejudge"]
    assert complete("openeval", "rejudge", "--prev") == ["plain,--preview"]


if __name__ == "__main__":
    PAGE.write_text(reference())
