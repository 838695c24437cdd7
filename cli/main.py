"""The `openeval` command. A command's module is imported only when it is needed."""

import atexit
import gc
import os
import signal
import sys
import warnings
from contextlib import suppress
from importlib import import_module
from pkgutil import iter_modules
from typing import TYPE_CHECKING, cast

import click
from click.exceptions import Exit

from openeval.cli import commands
from openeval.cli.terminal import tell
from openeval.core import VERSION
from openeval.core.errors import OpenEvalError, suggestion

if TYPE_CHECKING:
    from openeval.core.extensions.registry import Registry

BUILT_IN = {
    module.name.rstrip("_").replace("_", "-"): f"{commands.__name__}.{module.name}"
    for module in iter_modules(commands.__path__)
}
"""`cli/commands/merge_runs.py` holds the `command` called `merge-runs`."""
_REPLACED = {
    "refresh-model-names": (
        'Set display_name under [providers.NAME.models."MODEL"] in benchmark.toml. `openeval '
        "rejudge` then shows it, and a name reruns nothing. `migrate` brings OpenEval's names."
    ),
    "restore": (
        "`openeval run` records an interrupted run anew, and `openeval import` reads an export "
        "of its OpenCode session. For a run of OpenEval's, restore it there and `openeval "
        "migrate` again. To go back to earlier results, use `openeval revert`."
    ),
}
"""OpenEval's commands that we do without, each with what does its job."""


class Commands(click.Group):
    """The built-in commands, and those of plugins. Running a built-in looks for no others."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted({*BUILT_IN, *(each.name for each in _registry(ctx).all("commands"))})

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in BUILT_IN:
            return cast(click.Command, import_module(BUILT_IN[cmd_name]).command)
        found: click.Command | None = _registry(ctx).find("commands", cmd_name)
        if not found and not ctx.resilient_parsing:
            advice = _REPLACED.get(cmd_name) or suggestion(cmd_name, self.list_commands(ctx))
            ctx.fail(f"No such command '{cmd_name}'. {advice}")
        return found

    def invoke(self, ctx: click.Context) -> object:
        """Run a command. A built-in returns its exit code, and a plugin's exits as click's do."""
        try:
            code = super().invoke(ctx)
        except (OpenEvalError, BrokenPipeError, click.ClickException, click.Abort, Exit):
            raise
        except (Exception, SystemExit) as error:
            meant = isinstance(error, SystemExit) and ctx.invoked_subcommand not in BUILT_IN
            if not meant and (named := _registry(ctx).as_plugin_error(error)):
                raise named from None
            raise
        return code if ctx.invoked_subcommand in BUILT_IN else 0


def _registry(ctx: click.Context) -> "Registry":
    from openeval.core.extensions.registry import Registry

    if __name__ not in ctx.meta:
        ctx.meta[__name__] = Registry.discover(tell)
    return cast(Registry, ctx.meta[__name__])


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(VERSION, prog_name="openeval")
def cli() -> None:
    """Record agent runs once, rejudge them forever, and prove every number."""


def main() -> None:
    # Imports and bulk reads make many objects and few cycles. The default spends a third of a
    # short command on looking for them.
    gc.set_threshold(600_000, 20, 100)
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    warnings.formatwarning = lambda message, *place, **more: f"Warning: {message}\n"
    code = _run()
    # Every file and store is closed by now. Tearing down the interpreter would only cost time.
    atexit._run_exitfuncs()
    with suppress(OSError):
        sys.stdout.flush()
        sys.stderr.flush()
    os._exit(code)


def _run() -> int:
    try:
        code = int(cli.main(prog_name="openeval", standalone_mode=False) or 0)
        sys.stdout.flush()
        return code
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except (click.Abort, KeyboardInterrupt):
        click.echo("\nInterrupted. Finished results are kept; the same command resumes.", err=True)
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (OpenEvalError, OSError) as error:
        tell(f"Error: {error}")
        return 2
