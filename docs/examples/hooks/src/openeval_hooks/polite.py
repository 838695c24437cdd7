"""A judge in which code and the judge model share a judgment."""

RUBRIC = "## Criterion: polite — Is polite\n\nGive 1 unless the answer blames or mocks the user."


class Polite:
    name = "polite"
    version = "1"
    uses_model = True

    def criteria(self, options):
        return {"polite": {}, "calm": {}}

    async def judge(self, ctx, options):
        graded = await ctx.grade(RUBRIC)
        return {"scores": graded["scores"] | {"calm": not ctx.response.text.isupper()}}
