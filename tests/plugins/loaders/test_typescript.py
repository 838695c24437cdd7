import sys

import pytest

from openeval import InputError
from openeval.core.benchmark.early_stop import EarlyStop
from openeval.core.benchmark.loading import load_benchmark
from openeval.core.extensions.registry import Registry
from openeval.plugins.loaders import typescript
from openeval.plugins.loaders.typescript import TypeScriptLoader
from support.runtimes import path_without_bun, runtime  # noqa: F401

BENCHMARK = """\ufeffimport { type Benchmark } from "@hona/openeval";
import { models } from "./lib/models";
import sizes from "./lib/sizes.json";

console.log("loading");
export default {
  name: undefined,
  models,
  repetitions: sizes.repetitions,
  candidate: {
    timeoutMs: 2 * 60_000, maxCostUSD: 1.5,
    providers: { acme: { settings: { baseURL: "x", timeoutMs: 5 } } },
  },
  container: { memoryMiB: 512, image: "openeval-runtime:2.0.3" },
  judge: { timeoutMs: 1500, websearch: "exa", verification: { image: "v", cpus: 2, inputMiB: 8 } },
} satisfies Benchmark;
""".replace("\n", "\r\n")


def load(folder, *texts):
    paths = [folder / f"{number}" / "eval.ts" for number in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return TypeScriptLoader().load(paths)


@pytest.mark.usefixtures("runtime")
def test_settings_get_our_keys_and_units(bench, capfd):
    bench.write(
        {
            "benchmark.ts": BENCHMARK,
            "lib/models.ts": 'export const models: string[] = ["acme/a#high"];',
            "lib/sizes.json": '{"repetitions": 2}',
        }
    )
    assert TypeScriptLoader().load([bench.root / "benchmark.ts"]) == [
        {
            "models": ["acme/a#high"],
            "repetitions": 2,
            "candidate": {
                "timeout_s": 120,
                "max_cost_usd": 1.5,
                "providers": {"acme": {"settings": {"baseURL": "x", "timeoutMs": 5}}},
            },
            "container": {"memory_mib": 512},
            "judge": {
                "timeout_s": 1.5,
                "websearch": "exa",
                "verification": {"image": "v", "input_mib": 8},
            },
        }
    ]
    assert capfd.readouterr() == ("", "loading\n")


def test_a_key_of_ours_is_kept_and_an_unknown_one_refused(bench):
    settings = 'export default { models: [], candidate: { programs: ["node"] } };'
    bench.write({"benchmark.ts": settings})
    assert load_benchmark(bench.root, Registry.discover()).settings.candidate.programs == ["node"]
    bench.edit("benchmark.ts", "programs", "retired")
    with pytest.raises(InputError, match=r"Unknown key 'candidate\.retired'"):
        load_benchmark(bench.root, Registry.discover())


def test_all_files_share_one_process_of_the_preferred_runtime(tmp_path, runtime):  # noqa: F811
    text = 'export default { pid: process.pid, runtime: "Bun" in globalThis ? "bun" : "deno" }'
    first, second = load(tmp_path, text, text)
    assert (first, first["runtime"]) == (second, runtime)


@pytest.mark.usefixtures("runtime")
def test_a_module_knows_its_place_by_bun_s_names(tmp_path):
    text = "const at: string[] = [import.meta.dir, import.meta.path];\nexport default { at };"
    assert load(tmp_path, text) == [{"at": [str(tmp_path / "0"), str(tmp_path / "0/eval.ts")]}]


def test_code_that_needs_bun_says_so_on_deno(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", path_without_bun())
    with pytest.raises(InputError, match=r"eval\.ts:2: This code needs Bun"):
        load(tmp_path, "const at: string = import.meta.dir;\nexport default Bun.file(at);")


@pytest.mark.usefixtures("runtime")
@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("\n\nexport default { a: };", 3, "SyntaxError: "),
        ("\nthrow new RangeError('no');", 2, "RangeError: no"),
        ("\nimport a from 'absent';\nexport default a;", 2, "'absent' cannot be found"),
        ("export default {\n  candidate: { timeoutMs: '1' } };", 2, "'candidate.timeoutMs' should"),
        ("export const a = {};", None, "must default-export an object"),
        ("export default { name() {} };", None, "'name' is a Function"),
        ("process.exit(3);", None, "exited with code 3"),
    ],
)
def test_an_error_names_its_file_and_line(tmp_path, text, line, message):
    with pytest.raises(InputError, match=message) as caught:
        load(tmp_path / "é (1) #2 50%", "export default {};", text)
    assert (caught.value.path.parent.name, caught.value.line) == ("1", line)


def test_an_endless_file_is_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr(typescript, "DEADLINE_S", 0.5)
    with pytest.raises(InputError, match=r"did not finish within 0\.5 s"):
        load(tmp_path, "for (;;);")


def test_with_no_runtime_the_error_names_both(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", path_without_bun())
    monkeypatch.setitem(sys.modules, "deno", None)
    with pytest.raises(InputError, match=r"eval\.ts: .* Bun on PATH.* `ts` extra"):
        load(tmp_path, "export default {};")


def test_toml_adds_to_it_and_early_stop_is_refused_beside_code(bench):
    bench.write(
        {
            "benchmark.ts": 'export default { judge: { websearch: "exa" }, repetitions: 5 };',
            "benchmark.toml": 'suite = "Frontier"',
            "evals/a/prompt.md": "Go.",
            "evals/a/eval.ts": "export default { earlyStop: true, candidate: { timeoutMs: 9000 } };",
            "evals/a/judge.ts": "export default () => ({});",
        }
    )
    loaded = load_benchmark(bench.root, Registry.discover())
    assert (loaded.settings.suite, loaded.settings.repetitions) == ("Frontier", 5)
    assert loaded.definition.folders["a"].limits == {"timeout_s": 9}
    assert not loaded.notices
    assert "eval.ts:1: 'earlyStop' cannot be used: the judge judge.ts" in str(
        loaded.unrunnable["a"]
    )
    (bench.root / "evals/a/judge.ts").unlink()
    limits = "{ minIntervalMs: 1500, maxChecks: 2, maxCostUSD: 0.5, onlyModels: ['openai/b'] }"
    bench.write(
        {
            "benchmark.toml": 'models = ["openai/a", "openai/b"]\n[judge]\nmodel = "openai/j"',
            "evals/a/eval.ts": f"export default {{ earlyStop: {limits} }};",
            "evals/a/judge.md": "## Criterion: fine — Is fine\nIt is.",
        }
    )
    loaded = load_benchmark(bench.root, Registry.discover())
    assert loaded.early_stops == {"a": EarlyStop(1.5, 2, 0.5, ["openai/b"])}
