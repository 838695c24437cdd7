"""`judge.md`: a written rubric, applied by the judge model."""

from collections.abc import Mapping
from pathlib import Path

from openeval import FileJudge, InputError, Json, JudgeContext, JudgeFile, read_text
from openeval.plugins.judges.model_line import named_model, without_model
from openeval.unstable import decode_text, fill, parse_instructions, rename_metric_headings


class MarkdownJudge(FileJudge):
    """Has the judge model apply a written rubric.

    - `## Criterion: id — Label` starts a criterion, and `## Tag: id — Label` a tag. An id has
      lower-case letters, digits and underscores, and any dash ends it. Text in a code fence is
      prose.
    - `Categories:`, `Weight:`, `Optional:` and `Choices:` go directly below a criterion's heading,
      once each. A tag's `Values:` are on that line or in a list below it.
    - `Model: provider/name`, above the first criterion, names its own judge model.
    - `{{key}}` is a value of the case. The model is not told the candidate's name, categories,
      weights or earlier scores.
    - Ids, values and citations are checked, and the model may correct itself three times. With no
      valid submission the judge run fails, and keeps the raw replies.
    - A model's quote may differ in spacing, letter case, emphasis, quotation marks and dashes, and
      may name the wrong item. The exact span is stored, under the item that holds it.
    - It asks for a forced tool call. Where a server refuses or ignores that, it falls back to an
      unforced one, then to JSON by a schema, then to JSON as the prompt describes it. Prose is
      never parsed.
    - On an OpenAI-compatible server it uses temperature 0, unless you set sampling or thinking, the
      model reasons, or the server refuses it.
    - A rubric of one criterion with `Choices:`, on a completed run of one prompt and its answer, is
      asked as a plain question. That judgment cites the whole answer with no quote.
    """

    name = "judge.md"
    version = "1"
    in_process = judges_prefixes = True
    can_batch = True
    is_default = True

    def read(self, path: Path, root: Path) -> JudgeFile:
        text = read_text(path)
        try:
            # A blank line in its place keeps the numbers in errors right.
            model, rubric = named_model(text), parse_instructions(without_model(text, "\n"))
        except InputError as error:
            raise InputError(error.message, path, error.line) from None
        return JudgeFile(
            rubric.criteria, True, is_code=False, title=rubric.title, model=model, tags=rubric.tags
        )

    def data_essence(self, source: bytes, row: Mapping[str, Json]) -> Json:
        return fill(parse_instructions(_rubric(source)).judge_text, row)

    def essence(self, entry: str, files: Mapping[str, bytes]) -> Json:
        return parse_instructions(_rubric(files[entry])).essence

    def fix(self, text: str) -> str:
        return rename_metric_headings(text)

    async def judge(self, ctx: JudgeContext, options: Mapping[str, Json]) -> Json:
        source = ctx.source  # It has none where the cases alone bring the criteria.
        return await ctx.grade(_rubric(source.read(source.entry)) if source else "", template=True)


def _rubric(source: bytes) -> str:
    return without_model(decode_text(source))
