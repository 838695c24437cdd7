"""`judge.md`: a written rubric, applied by the judge model."""

from collections.abc import Mapping
from pathlib import Path

from openeval import FileJudge, Json, JudgeContext, JudgeFile, read_text
from openeval.unstable import decode_text, fill, parse_rubric, rename_metric_headings


class MarkdownJudge(FileJudge):
    name = "judge.md"
    version = "1"
    in_process = True

    def read(self, path: Path, root: Path) -> JudgeFile:
        rubric = parse_rubric(read_text(path), path)
        return JudgeFile(rubric.criteria, uses_model=True, is_code=False, title=rubric.title)

    def data_essence(self, source: bytes, row: Mapping[str, Json]) -> Json:
        return fill(parse_rubric(decode_text(source)).judge_text, row)

    def essence(self, entry: str, files: Mapping[str, bytes]) -> Json:
        return parse_rubric(decode_text(files[entry])).essence

    def fix(self, text: str) -> str:
        return rename_metric_headings(text)

    async def judge(self, ctx: JudgeContext, options: Mapping[str, Json]) -> Json:
        assert ctx.source is not None
        return await ctx.grade(decode_text(ctx.source.read(ctx.source.entry)), template=True)
