"""An importer. `Recorder` gives items their ids, and pairs tool calls with their results."""

from openeval import ImportedRun, InputError, Recorder, read_text


class Pairs:
    """A line `#pairs`, then lines of `eval | question | answer`."""

    name = "pairs"

    def claims(self, path, head):
        return [path] if head.startswith(b"#pairs") else []

    def read(self, path, options):
        for number, line in enumerate(read_text(path).splitlines()[1:], 2):
            if len(cells := line.split(" | ")) != 3:
                yield InputError("Write: eval | question | answer.", path, number)
                continue
            recorder = Recorder()
            recorder.say("user", cells[1])
            recorder.say("assistant", cells[2])
            recorder.gap("Tool calls are not kept in this format.")
            model = options.model or "unknown/model"
            yield ImportedRun(cells[0], model, recorder.finish(), native=line.encode())
