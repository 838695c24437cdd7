from typing import TYPE_CHECKING

from openeval import hookimpl

if TYPE_CHECKING:
    from openeval import Exporter


@hookimpl
def openeval_exporters() -> "list[Exporter]":
    from openeval.plugins.exporters.bundle import Bundle
    from openeval.plugins.exporters.csv_table import CsvTable
    from openeval.plugins.exporters.html_report import HtmlReport
    from openeval.plugins.exporters.jsonl import JsonLines
    from openeval.plugins.exporters.junit import JUnit
    from openeval.plugins.exporters.markdown import Markdown
    from openeval.plugins.exporters.pictures import Png, Svg

    return [JsonLines(), CsvTable(), Markdown(), JUnit(), Png(), Svg(), HtmlReport(), Bundle()]
