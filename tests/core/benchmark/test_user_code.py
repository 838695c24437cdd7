from itertools import combinations

from openeval.core.benchmark.user_code import code_essence


def test_patterns_that_match_other_values_have_other_essences():
    sources = [f"match x:\n case {each}: pass" for each in ("None", "False", "True", "0", "''")]
    for first, second in combinations(sources, 2):
        assert code_essence(first.encode()) != code_essence(second.encode())
