"""`judge.md`: a written rubric, applied by the judge model."""

from collections.abc import Mapping
from pathlib import Path

from openeval import FileJudge, InputError, Json, JudgeContext, JudgeFile, read_text
from openeval.plugins.judges.model_line import named_model, without_model
from openeval.unstable import decode_text, fill, parse_instructions, rename_metric_headings


class MarkdownJudge(FileJudge):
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
