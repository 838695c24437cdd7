import asyncio
from types import SimpleNamespace

from hypothesis import given, settings
from hypothesis import strategies as st

from openeval.core.running.sandbox import Log
from openeval.plugins.sandboxes.shell import Shell


@settings(max_examples=60)
@given(st.lists(st.sampled_from([b"\x01", b"a", b"\0", b"007"])).map(b"".join), st.integers(1, 25))
def test_output_ends_at_its_mark_however_the_pipe_cuts_it(output, size):
    async def run():
        shell, seen = Shell(), {1: [], 2: []}
        shell._stdin = SimpleNamespace(write=lambda line: None)
        running = asyncio.ensure_future(shell.run("true", seen[1].append, seen[2].append))
        await asyncio.sleep(0)
        stream = output + shell._mark + b"042" + b"from the background"
        for start in range(0, len(stream), size):
            for descriptor in seen:
                shell.pipe_data_received(descriptor, stream[start : start + size])
        return await running, b"".join(seen[1]), b"".join(seen[2])

    assert asyncio.run(run()) == (42, output, output)


def test_a_log_keeps_the_start_and_the_end_of_a_flood():
    log = Log(8)
    for piece in (b"abc", b"defghijkl", b"mnop"):
        log.write(piece)
    assert log.text == "abcd\n[8 bytes left out]\nmnop"
