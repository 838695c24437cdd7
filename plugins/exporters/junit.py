"""A test suite a model, and a test case for each criterion score.

An unresolved score is an error. Were it skipped, CI would leave it out of the pass rate. Only what
is in no denominator is skipped: an n/a, and a criterion of weight 0.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from functools import lru_cache
from html import escape
from pathlib import Path
from shutil import copyfileobj
from tempfile import SpooledTemporaryFile

from openeval import Exporter, ExportSource, Outcome, escape_controls
from openeval.unstable import NOT_APPLICABLE, CountedScore, one_line, score_text

_BUFFER = 1 << 20
_COUNTED_AS = {"failure": "failures", "error": "errors", "skipped": "skipped"}


class JUnit(Exporter):
    """Writes a test suite for each model, and a test case for each criterion score, with its
    reason.

    Less than full credit, or a penalty that was met, is a failure. An unresolved score is an error.
    An n/a is skipped, as is a criterion of weight 0.
    """

    name = "junit"

    def export(self, source: ExportSource, path: Path) -> None:
        card = source.scorecard()
        counts = {each.model: Counter(tests=0, failures=0, errors=0) for each in card.models}
        with ExitStack() as opened:
            # A suite's counts precede its cases, and the cases arrive by eval.
            cases = {
                model: opened.enter_context(SpooledTemporaryFile(_BUFFER, "w+", encoding="utf-8"))
                for model in counts
            }
            for outcome in source.outcomes(traced=False):
                cases[outcome.model].write("".join(_cases(outcome)))
                counts[outcome.model].update(_counts(outcome))
            overall = Counter(tests=0, failures=0, errors=0)
            for each in card.models:
                overall.update(counts[each.model])
            file = opened.enter_context(path.open("w", encoding="utf-8", newline="\n"))
            file.write('<?xml version="1.0" encoding="UTF-8"?>\n')
            file.write(f"<testsuites{_attributes({'name': card.title, **overall})}>\n")
            for each in card.models:
                suite = _attributes({"name": each.model, **counts[each.model]})
                file.write(f"<testsuite{suite}>\n")
                facts = {"score": each, "run": card.run, "position": card.position}
                where = {"where": " and ".join(card.where)} if card.where else {}
                file.write(_properties(facts | {"head": card.head} | where))
                cases[each.model].seek(0)
                copyfileobj(cases[each.model], file)
                file.write("</testsuite>\n")
            file.write("</testsuites>\n")


def _counts(outcome: Outcome) -> Counter[str]:
    endings = filter(None, map(_ending, outcome.scores))
    return Counter(_COUNTED_AS[tag] for tag, _ in endings) + Counter(tests=len(outcome.scores))


def _ending(score: CountedScore) -> tuple[str, str] | None:
    """Return the tag and the message of a test case that did not pass."""
    weight, value = score.criterion.weight, score.value
    if value == NOT_APPLICABLE:
        return "skipped", "Not applicable"
    if not weight:
        return "skipped", f"Weight 0, scored {score_text(value)}"
    if value is None:
        return "error", "Unresolved"
    if not score.criterion.falls_short(value):
        return None
    return "failure", f"{'Penalty met: scored' if weight < 0 else 'Scored'} {value}"


def _cases(outcome: Outcome) -> Iterator[str]:
    run, model, of = outcome.run, _value(outcome.model), _value(outcome.eval)
    seconds = f"{((run and run.elapsed_ms) or 0) / 1000 / len(outcome.scores):.3f}"
    more = f"openeval show {run.id}" if run else ""
    for score in outcome.scores:
        criterion = _value(score.criterion.id or score.criterion.name)
        name = f"{of}: {criterion}, repetition {outcome.repetition}"
        start = f'  <testcase classname="{model}" name="{name}" time="{seconds}"'
        if (ending := _ending(score)) is None:
            yield f"{start}/>\n"
            continue
        tag, message = ending
        body = "\n\n".join(filter(None, [score.reason, more]))
        text = escape(escape_controls(body))
        yield f'{start}><{tag} message="{message}">{text}</{tag}></testcase>\n'


def _properties(facts: Mapping[str, object]) -> str:
    listed = (f"<property{_attributes({'name': k, 'value': v})}/>" for k, v in facts.items())
    return f"  <properties>{''.join(listed)}</properties>\n"


def _attributes(values: Mapping[str, object]) -> str:
    return "".join(f' {name}="{_value(str(value))}"' for name, value in values.items())


@lru_cache(maxsize=256)
def _value(text: str) -> str:
    return escape(one_line(text))
