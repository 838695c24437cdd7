"""The passage around a citation."""

from openeval.cli.viewer.passages import passage
from openeval.core.recording.citations import Citation
from openeval.core.recording.evidence import Evidence
from openeval.core.recording.model import Message, Recording


def test_a_quote_that_splits_a_secret_does_not_show_it():
    key = "sk-live-4f9a1c77e2b0d835"
    recording = Recording(items=[Message("m1", "assistant", f"Use {key} here.")])
    evidence = Evidence(recording, "0" * 64, lambda address: b"")
    shown = passage(evidence, Citation("message", id="m1", span=(0, 12)), [key])
    assert (shown.quote, shown.after) == ("Use " + "*" * 8, "*" * 16 + " here.")
