import json

from support.plugins import site as site

COMMANDS = """
import sys, click
print("Loading")

@click.command()
@click.argument("ending")
def greet(ending):
    "Say hello."
    click.echo("Hello")
    return eval(ending)

@openeval.hookimpl
def openeval_commands():
    return [greet, click.Command("runs", help="A rival.")]
"""


def test_a_plugin_s_command_runs_and_ends_as_click_s_do(site, bench):
    site.install("greeter", COMMANDS)
    assert bench.cli("greet", "'ignored'").stdout == "Hello\n"
    bench.cli("greet", "sys.exit(3)", code=3)
    assert "greeter 1.2 raised ZeroDivisionError" in bench.cli("greet", "1/0", code=2).stderr
    assert "Did you mean 'greet'?" in bench.cli("gret", code=2).stderr


def test_help_lists_it_beside_a_broken_plugin(site, bench):
    site.install("greeter", COMMANDS)
    site.install("faulty", "import nowhere")
    done = bench.cli("--help")
    assert "Say hello." in done.stdout and "A rival." not in done.stdout
    assert done.stderr.count("faulty 1.2") == 1
    assert "faulty 1.2" in bench.cli("absent", code=2).stderr


def test_a_built_in_command_keeps_its_name_and_loads_no_plugin(site, bench):
    site.install("greeter", COMMANDS)
    done = bench.cli("runs", "--json")
    assert json.loads(done.stdout) == [] and "Loading" not in done.stderr
    listed = bench.json("plugins")[-1]
    assert listed["provides"] == {"commands": ["greet", "runs"]}
    assert listed["errors"] == ["'runs' is a command already. The built-in is used."]
