import pytest
from hypothesis import given
from hypothesis import strategies as st

from openeval import InputError
from openeval.core.benchmark.criteria import CriterionDefinition
from openeval.plugins._shared.typescript.tokens import tokenize
from openeval.plugins.judges.typescript.judge import TypeScriptJudge

RUN = "\nexport default () => ({});\n"
JUDGE = """import { limit } from "./limit";
import { Row } from "./types";
export const criteria = { short: { name: "Short", categories: ["style"] }, kind: {} };
export default ({ response }) => {
  return { scores: { short: response.text.length / 2 < limit, kind: /a b/.test(`${"//"} x`) } };
};
"""
FILES = {
    "judge.ts": JUDGE,
    "limit.ts": "export const limit = 80;",
    "types.ts": "export interface Row { id: string }",
    "notes.txt": "Notes",
}


def read(tmp_path, text):
    (tmp_path / "judge.ts").write_bytes(text.encode())
    return TypeScriptJudge().read(tmp_path / "judge.ts", tmp_path)


def essence(files):
    return TypeScriptJudge().essence("judge.ts", {k: v.encode() for k, v in files.items()})


@pytest.mark.parametrize(
    "text",
    [
        'export const criteria = {\n  a: { name: "Is é", categories: ["x"] },\n} satisfies CodeCriteria;',
        "\ufeffexport const criteria = {\r\n 'a': { /* } */ name: 'Is \\u00e9', // ,\r\n categories: ['x',], }, } as const",
        'export const criteria: Record<string, { name: string }>= { a: { name: `Is é`, categories: ["x"] as const } }',
        'export const criteria = ({ a: { name: "Is é", categories: ["x"] } satisfies Of<A, B>, } as const) satisfies C;',
        'const categories = ["x"];\nconst own = { a: { name: "Is é", categories } };\nconst all = { ...own };\nexport { all as criteria };',
        '// export const criteria = { b: {} }\nconst t = `export const criteria = ${{ c: 1 }.c}`;\nexport const criteria = { a: { name: "Is é", categories: ["x"] } };',
    ],
)
def test_criteria_are_read_however_they_are_spelt(tmp_path, text):
    text += "\nthrow new Error('never run');"
    assert read(tmp_path, text + RUN).criteria == (CriterionDefinition("a", "Is é", ("x",)),)


def test_only_an_export_declares_criteria(tmp_path):
    assert read(tmp_path, "const criteria = make();" + RUN).criteria is None


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("\nexport const criteria = make();" + RUN, 2, "write it out here as a literal"),
        ("export const criteria = {\n  a: { name: 'x' + y } };" + RUN, 2, "as a literal"),
        ("\nexport { criteria } from './shared';" + RUN, 2, "as a literal"),
        ("export const criteria = { ...criteria };" + RUN, 1, "as a literal"),
        ("\nexport const criteria = { 'no-secrets': {} };" + RUN, 2, "'no_secrets'"),
        ("export const criteria = { a: { category: [] } };" + RUN, 1, "Did you mean 'categories'"),
        ("export function judge() {}", 1, "export default"),
        ("\nconst a = 'open;" + RUN, 2, "this ' is never closed"),
        ("\n\nexport default () => {", 3, "this { is never closed"),
    ],
)
def test_an_error_names_its_line(tmp_path, text, line, message):
    with pytest.raises(InputError, match=message) as caught:
        read(tmp_path, text)
    assert (caught.value.path.name, caught.value.line) == ("judge.ts", line)


@pytest.mark.parametrize(
    ("code", "patterns"),
    [
        ("a / b / c; (a) / 2 / b; a[0] / b / c; a! / b / c; a++ / b / c; a.in / b / c", []),
        ("if (a) /'/.test(b); return /[/\"]/g; f(!/`/.test(a))", ["/'/", '/[/"]/g', "/`/"]),
        ("`${/}/.test(`${a / b}/`)} // ${c}`", ["/}/"]),
    ],
)
def test_a_slash_divides_or_starts_a_pattern(code, patterns):
    assert [token.text for token in tokenize(code) if token.kind == "regex"] == patterns


@given(
    st.lists(
        st.sampled_from(
            [*"{}[](),;:=/`'\"\\\n!<>*", "${", "...", " as ", "a", " from ", "import ", "export ", "type ", "const ", "export const criteria = "]
        ),
        max_size=12,
    )
)  # fmt: skip
def test_any_text_has_an_essence(pieces):
    assert essence({"judge.ts": "".join(pieces)}).keys() == {"judge.ts"}


def test_imports_are_found_however_indirect(bench):
    code = """import a from "./a"; import "../../lib/b.js"; import fs from "node:fs";
    // import "./unused";
    export default async () => [await import("./late"), fs.readFileSync("key.csv"), ".env"];"""
    wanted = {"evals/e/a/index.ts": "export * from '../c'", "evals/e/c.mjs": "export default 1"}
    wanted |= {"lib/b.ts": "import d from './d.json'", "lib/d.json": "{}"}
    wanted |= {"evals/e/late.ts": "", "evals/e/key.csv": ""}
    bench.write(wanted | {"evals/e/judge.ts": code, "evals/e/unused.ts": "", ".env": ""})
    needs = TypeScriptJudge().read(bench.root / "evals/e/judge.ts", bench.root).needs
    assert {path.resolve() for path in needs} == {bench.root / name for name in wanted}


@pytest.mark.parametrize(
    ("name", "old", "new", "same"),
    [
        ("judge.ts", "\n", " // Why.\r\n\t/* More. */\r\n", True),
        ("judge.ts", "import { limit", "\ufeffimport {limit", True),
        ("judge.ts", '"', "'", True),
        ("judge.ts", " } };\n};", ",\n},\n};\n};", True),
        ("judge.ts", 'name: "Short", categories: ["style"]', 'name: "Brief"', True),
        ("limit.ts", "80;", "80; // Columns.", True),
        ("types.ts", "string", "number", True),
        ("notes.txt", "Notes", "Nothing can read these", True),
        ("limit.ts", "80", "81", False),
        ("judge.ts", "kind: {}", "nice: {}", False),
        ("judge.ts", "/a b/", "/a  b/", False),
        ("judge.ts", "} x`", "}  x`", False),
        ("judge.ts", "return {", "return\n{", False),
    ],
)
def test_the_essence_is_what_could_change_a_result(name, old, new, same):
    assert old in FILES[name]
    assert (essence(FILES | {name: FILES[name].replace(old, new)}) == essence(FILES)) is same


def test_the_modules_of_a_source_map_are_enough():
    assert essence({name: FILES[name] for name in ("judge.ts", "limit.ts")}) == essence(FILES)


@pytest.mark.parametrize("code", ["Bun.file(name);", 'import fs from "node:fs";', "import(name);"])
def test_inputs_count_for_code_that_can_read_files(code):
    files = FILES | {"judge.ts": code + JUDGE}
    assert essence(files | {"notes.txt": "Other"}) != essence(files)


def test_names_count_for_code_that_reads_them():
    code = JUDGE + "console.log(criteria);"
    spellings = [code, code.replace("style", "other"), code.replace("Short", "Brief")]
    first, recategorised, renamed = (essence({"judge.ts": each}) for each in spellings)
    assert first == recategorised != renamed
