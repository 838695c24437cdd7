"""A judge model's reply that is no verdict never becomes a score."""

import pytest

from support.model_server import says

JUDGE = """uses_model = True

async def judge(ctx):
    return {"scores": {"right": "yes" in await ctx.model(ctx.response.text)}}
"""
REPLIES = {
    "whole": (says("no"), "stop"),
    "cut": (says("yes"), "max_tokens"),
    "thinking": (says("<think>Hm"), "length"),
    "silent": (says("\n"), "stop"),
    "refused": (says(None) | {"refusal": "I cannot."}, "stop"),
}


@pytest.mark.parametrize(("limit", "cut"), [(500, None), (1, 1)])
def test_only_a_whole_reply_or_a_wanted_cut_is_scored(bench, server, limit, cut):
    def answer(request):
        if request["model"] == "small":
            return says(request.text)
        message, finish = REPLIES[request.text]
        return 200, {"choices": [{"message": message, "finish_reason": finish}]}, {}

    server.candidate = answer
    settings = f"""models = ["local/small"]
repetitions = 1
judge.model = "local/big"
[providers.local]
base_url = "{server.url}"
price = {{ input = 0, output = 0 }}
models.big.settings.max_tokens = {limit}
"""
    files = {"prompt.md": "{{id}}", "cases.csv": "\n".join(["id", *REPLIES]), "judge.py": JUDGE}
    bench.write({"benchmark.toml": settings} | {f"evals/a/{n}": text for n, text in files.items()})
    assert not bench.results.run().ok
    scores = {run.eval: run.scores.get("right") for run in bench.results.list()}
    assert scores == {f"a/{name}": None for name in REPLIES} | {"a/whole": 0, "a/cut": cut}
