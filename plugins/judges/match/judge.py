"""The `match` judge, which compares the response with a column of the case."""

from collections.abc import Mapping

from openeval import Json, JudgeContext


class MatchJudge:
    """Compares the last answer with a column of the case, and needs no model.

    A list of targets accepts any of them. A missing or unusable target is unresolved, and an empty
    answer earns 0. Text up to `</think>` is not read. Each `mode` gives 1 as follows:

    - `exact`: the whole answer is the target. Outer spaces, Unicode composition, wide letters,
      curly quotes and kinds of dash are overlooked, and `7` matches `7.0`.
    - `includes`: the answer holds the target in the same way, but not inside a longer word or
      number.
    - `number`: the answer's number equals the target's. That is the last one in `\\boxed{7}`, `####
      7` or `<answer>7</answer>`; or else the one after the last "Answer:" or "The answer is"; or
      else the last number. `1/2`, `50%` and `0.5` are equal, and formulas are not evaluated. A
      doubtful answer, such as `5 million` for `5`, is unresolved.
    - `choice`: the answer picks the target's option, as `B`, `(b)` and "The answer is B" do. The
      last pick counts, and "A or B" earns 0. Prose without a clear pick is unresolved. A target is
      a letter, an option's text or an index, and `A, C` requires both.
    - `regex`: the answer holds a match of `pattern`, or else of the target.
    - `json_schema`: the answer, or its last fenced block, is JSON that fits `schema`, or else the
      target. The default draft is 2020-12. `format` is not checked, and a `$ref` to another
      document is unresolved.
    """

    name = "match"
    version = "2"

    def criteria(self, options: Mapping[str, Json]) -> Json:
        """Declare the criterion, or raise `InputError` for a bad option."""
        from openeval.plugins.judges.match.checking import checked

        return {"correct": {"categories": checked(options).categories}}

    def judge(self, ctx: JudgeContext, options: Mapping[str, Json]) -> Json:
        """Score the last answer."""
        from openeval.plugins.judges.match.matching import match
        from openeval.plugins.judges.match.options import Options

        return {"scores": {"correct": match(ctx.response.text, ctx.data, Options(**options))}}
