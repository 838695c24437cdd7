from pytest import approx

from support.plugins import site as site

SOURCE = """
from openeval import unstable

BATCHES = []

class Queue:
    account, max_requests, max_bytes = "one", 2, 1000

    async def encode(self, turns, tools, must_call):
        return unstable.BatchRequest(turns[-1].text)

    async def submit(self, requests):
        BATCHES.append(requests)
        return str(len(BATCHES) - 1)

    async def has_ended(self, handle):
        return True

    async def results(self, handle):
        for name, request in BATCHES[int(handle)].items():
            reply = openeval.Reply(request.body.upper(), usage=openeval.Usage(10, 10))
            yield unstable.BatchResult(name, reply)

    async def close(self):
        pass

class Shout:
    name = "shout"

    def check(self, config):
        pass

    def connect(self, config):
        return Queue()

    open_batches = connect

    def batch_obstacle(self, config):
        return None

    def cost(self, config, usage):
        return 0.02

@openeval.hookimpl
def openeval_models():
    return [Shout()]
"""


def test_a_plugin_offers_batches_within_its_own_limits(site, bench):
    site.install("shouting", SOURCE)
    long = "x" * 600
    bench.write(
        {
            "benchmark.toml": 'models = ["shout/one"]\nrepetitions = 1\n',
            "evals/loud/prompt.md": "{{word}}",
            "evals/loud/cases.csv": f"id,word\na,hi\nb,ho\nc,{long}\nd,{long}\n",
            "evals/loud/judge.py": "def judge(ctx):\n"
            '    return {"scores": {"loud": ctx.response.text.isupper()}}\n',
        }
    )
    assert bench.results.run(batch=True).spent.usd == approx(4 * 0.01)
    assert sorted(each.requests for each in bench.results.batches()) == [1, 1, 2]
    assert bench.percentages() == {"shout/one": 100}
