"""A test suite a model, and a test case for each criterion score.

An unresolved score is an error. Were it skipped, CI would leave it out of the pass rate.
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
from openeval.unstable import one_line

_BUFFER = 1 << 20


class JUnit(Exporter):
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
                file.write(_properties(facts | {"head": card.head}))
                cases[each.model].seek(0)
                copyfileobj(cases[each.model], file)
                file.write("</testsuite>\n")
            file.write("</testsuites>\n")


def _counts(outcome: Outcome) -> dict[str, int]:
    values = [score.value for score in outcome.scores]
    errors = values.count(None)
    failures = len(values) - values.count(1) - errors
    return {"tests": len(values), "failures": failures, "errors": errors}


def _cases(outcome: Outcome) -> Iterator[str]:
    run, model, of = outcome.run, _value(outcome.model), _value(outcome.eval)
    seconds = f"{((run and run.elapsed_ms) or 0) / 1000 / len(outcome.scores):.3f}"
    more = f"openeval show {run.id}" if run else ""
    for score in outcome.scores:
        criterion = _value(score.criterion.id or score.criterion.name)
        name = f"{of}: {criterion}, repetition {outcome.repetition}"
        start = f'  <testcase classname="{model}" name="{name}" time="{seconds}"'
        if score.value == 1:
            yield f"{start}/>\n"
            continue
        tag = "error" if score.value is None else "failure"
        message = "Unresolved" if score.value is None else f"Scored {score.value}"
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
