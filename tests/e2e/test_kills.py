"""Killed at any moment, a command loses nothing that it had saved, and the same one finishes."""

import json
import random
import shutil
import subprocess
import time

import pytest

from support.bench import Bench
from support.needs import shared

SECRET = "tiger-lily-4417"
JUDGE = "import time\n\ndef judge(ctx):\n    time.sleep(0.002)\n    return {'scores': {'even': len(ctx.response.text) % 2}}"
COMMANDS = ("run", "rejudge", "import", "migrate", "redact", "rebuild")


def set_up(bench, server, command):
    """Returns the command's arguments."""
    if command == "run":
        bench.settings(server, 'models = ["local/small"]\nrepetitions = 20\nconcurrency = 3')
        bench.write(
            {"evals/a/prompt.md": "Go", "judge.md": "## Criterion: a — A", "judge.py": JUDGE}
        )
        return ["run"]
    if command == "migrate":
        archive = shared("fixtures/openeval/schema5.tar.gz")
        subprocess.run(["tar", "-xzof", archive, "-C", bench.root], check=True)
        return ["migrate", "bench"]
    for part in range(3):
        lines = (
            json.dumps(
                {
                    "task_id": f"{part}-{n}",
                    "model": "a/b",
                    "reward": n % 2,
                    "messages": [{"role": "assistant", "content": SECRET + "x" * n}],
                }
            )
            for n in range(100)
        )
        bench.write(
            {f"logs/{part}.jsonl": "\n".join(lines), "judge.py": JUDGE, "secret.txt": SECRET}
        )
    if command == "import":
        return ["import", "logs"]
    bench.results.import_(bench.root / "logs")
    return [command, "--text-file", "secret.txt"] if command == "redact" else [command]


def outcome(bench):
    return {each.model: each.bounds for each in bench.results.scores().models}, len(
        bench.results.list(selected=True)
    )


def kill_repeatedly(tmp_path, server, command, kills):
    chance = random.Random(command)
    with Bench(tmp_path / "start") as start:
        arguments = set_up(start, server, command)
    with Bench(shutil.copytree(start.root, tmp_path / "whole")) as whole:
        began = time.monotonic()
        whole.cli(*arguments)
        seconds, expected = time.monotonic() - began, outcome(whole)
    for number in range(kills):
        with Bench(shutil.copytree(start.root, tmp_path / str(number))) as bench:
            with bench.start(*arguments) as process:
                # Roughly the first third of a command goes to starting Python.
                time.sleep(seconds * chance.uniform(0.35, 1))
                saved = bench.results.scores()
                process.kill()
            if saved.position:
                assert bench.results.verify(head=saved.head).problems == []
            bench.cli(*arguments)
            assert (outcome(bench), bench.results.verify().problems) == (expected, [])
            if command == "redact":
                assert not any(
                    SECRET.encode() in path.read_bytes()
                    for path in bench.store.parent.glob("*.db*")
                    if path.is_file()
                )


@pytest.mark.parametrize("command", COMMANDS)
def test_one_kill(tmp_path, server, command):
    kill_repeatedly(tmp_path, server, command, 1)


@pytest.mark.long
@pytest.mark.parametrize("command", COMMANDS)
def test_over_two_hundred_kills_in_all(tmp_path, server, command):
    kill_repeatedly(tmp_path, server, command, 34)
