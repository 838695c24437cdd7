import pytest

from openeval import InputError

JUDGE = 'def judge(ctx):\n    return {"scores": {"ok": "hunter2-zzqq" not in ctx.response.text}}\n'


def test_checkout_never_trades_a_file_for_its_redacted_copy(bench):
    bench.write({"judge.py": JUDGE.replace("hunter2-zzqq", "other")}).record("An answer")
    earlier = bench.results.rejudge().position
    bench.write({"judge.py": JUDGE}).results.rejudge()
    bench.results.redact("hunter2-zzqq")
    assert bench.results.checkout().written == bench.results.checkout(force=True).written == []
    with pytest.raises(InputError, match="does not hold"):
        bench.results.checkout(earlier)
    assert (bench.root / "judge.py").read_text() == JUDGE
