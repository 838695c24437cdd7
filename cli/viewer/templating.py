"""Fills the templates. Whatever they are given stays text."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from starlette.responses import HTMLResponse

from openeval.cli import cuts
from openeval.cli.terminal import credit
from openeval.cli.viewer import formats
from openeval.cli.viewer.long_lines import changes_within
from openeval.cli.viewer.paging import Page
from openeval.core.benchmark.criteria import category_key
from openeval.core.models.cost import dollars
from openeval.core.recording.reading import readable, tool_fields
from openeval.core.text import count, escape_controls

_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters |= {
    "as_score": formats.as_score,
    "category_key": category_key,
    "credit": credit,
    "cut_key": cuts.key_of,
    "dollars": dollars,
    "duration": formats.duration,
    "family": formats.family_of,
    "flattened": formats.flattened,
    "grouped": "{:,}".format,
    "lab": formats.lab_of,
    "measurement": formats.measurement,
    "of": count,
    "pieces": cuts.pieces,
    "pretty": formats.pretty,
    "readable": readable,
    "shade": formats.shade,
    "signed": formats.signed,
    "spent": formats.spent,
    "tool_fields": tool_fields,
    "unsigned": lambda line: line[1:],
    "weighting": formats.weighting,
    "when": formats.when,
}
_TEMPLATES.globals |= {
    "changes_within": changes_within,
    "enumerate": enumerate,
    "leaders": formats.leading,
    "moved": formats.moved,
    "paged": Page.of,
    "work_states": formats.WORK_STATES,
    "zip": zip,
}


def compile_templates() -> None:
    for name in _TEMPLATES.list_templates(["html"]):
        _TEMPLATES.get_template(name)


def render(template: str, status: int = 200, /, **values: object) -> HTMLResponse:
    """Fill a template.

    Controls, direction overrides and lone surrogates are spelled out, as in a terminal.
    """
    return HTMLResponse(escape_controls(_TEMPLATES.get_template(template).render(values)), status)
