from typing import TYPE_CHECKING

from openeval.core.api import hookimpl

if TYPE_CHECKING:
    from openeval.core.api import Judge


@hookimpl
def openeval_judges() -> "list[Judge]":
    from openeval.plugins.judges.markdown import MarkdownJudge
    from openeval.plugins.judges.python.judge import PythonJudge
    from openeval.plugins.judges.typescript.judge import TypeScriptJudge

    return [MarkdownJudge(), PythonJudge(), TypeScriptJudge()]
