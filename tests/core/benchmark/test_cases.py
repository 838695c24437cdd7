"""Reading datasets as they are published, and naming their rows."""

import datetime
import gzip
import json
import re

import numpy
import openpyxl
import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st

from openeval import InputError
from openeval.core.benchmark.cases import ids_of, read_rows, rows_of_frame
from openeval.core.benchmark.rows import Row

ROWS = [{"q": "a, b", "t": "None"}, {"q": "c", "t": "007"}]


def identify(rows, template, column=None):
    numbered = [Row(row, number, "row") for number, row in enumerate(rows, 1)]
    return dict(zip(ids_of(numbered, template, column, None), rows, strict=True))


def saved(folder, name, content):
    text = content if isinstance(content, str) else json.dumps(content, indent=1)
    (folder / name).write_text(text)
    return folder / name


@pytest.mark.parametrize("template", ["", "{{q}}"])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'q,t\n"a, b",None\nc,007'),
        ("a.csv", "My cases;\n\nq;t\na, b;None\nc;007"),
        ("a.ndjson", "\n".join(map(json.dumps, ROWS))),
        ("a.json", "\n".join(map(json.dumps, ROWS))),
        ("a.json", {"name": "task", "keywords": ["x"], "examples": ROWS}),
        ("a.json", json.dumps({"canary": "x", "examples": ROWS})),
        ("a.json", '{"data": [\n' + ",\n".join(map(json.dumps, ROWS)) + "]}"),
        ("a.json", {"q": ["a, b", "c"], "t": ["None", "007"]}),
        ("a.json", pandas.DataFrame(ROWS).to_json()),
        ("a.json", pandas.DataFrame(ROWS).to_json(orient="split")),
    ],
)
def test_every_shape_gives_the_same_rows(tmp_path, name, content, template):
    assert read_rows(saved(tmp_path, name, content), template) == ROWS


def test_rows_deep_in_an_object_keep_the_values_around_them(tmp_path):
    paragraph = {"context": "c", "qas": [{"id": "1", "question": "q"}]}
    path = saved(
        tmp_path, "a.json", {"version": 2, "data": [{"title": "t", "paragraphs": [paragraph]}]}
    )
    rows = read_rows(path, "{{context}} {{question}}")
    assert rows == [{"title": "t", "context": "c", "id": "1", "question": "q"}]


def test_an_objects_keys_and_a_tables_row_labels_are_kept(tmp_path):
    assert read_rows(saved(tmp_path, "a.json", {"x": {"q": 1}})) == [{"id": "x", "q": 1}]
    assert read_rows(saved(tmp_path, "a.csv", ",q\n0,a")) == [{"index": "0", "q": "a"}]


def test_a_value_that_reads_id_is_no_header(tmp_path):
    rows = read_rows(saved(tmp_path, "a.csv", "lang,q\nen,Hello\nid,Halo\nfr,Salut"))
    assert [row["lang"] for row in rows] == ["en", "id", "fr"]


def test_parquet_keeps_whole_numbers_lists_and_objects(tmp_path):
    rows = [{"n": 2**60 + 1, "c": {"text": ["a", "b"]}}, {"n": None, "c": {"text": []}}]
    packed = gzip.compress(pandas.DataFrame(rows, dtype=object).to_parquet())
    (tmp_path / "a.parquet.gz").write_bytes(packed)
    assert json.dumps(read_rows(tmp_path / "a.parquet.gz")) == json.dumps(rows)


def test_a_workbook_gives_the_sheet_that_fits(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Test")
    for row in (
        ["Title"],
        [],
        ["q", "t"],
        ["NA", 7],
        [],
        ["007", None],
        [datetime.date(2026, 1, 2), 0.5],
    ):
        sheet.append(row)
    book.save(path := tmp_path / "a.xlsx")
    rows = [{"q": "NA", "t": 7}, {"q": "007", "t": ""}, {"q": "2026-01-02", "t": 0.5}]
    assert json.dumps(read_rows(path, "{{q}}")) == json.dumps(rows)
    with pytest.raises(InputError, match='set rows = "Sheet" or "Test"'):
        read_rows(path)


def test_a_frame_gives_plain_values():
    columns = {
        "x": [numpy.nan],
        "n": numpy.array([3], "int8"),
        "v": [numpy.array([0.5, numpy.nan])],
    }
    frame = pandas.DataFrame(columns | {"at": [pandas.NaT]}, pandas.Index(["a"], name="id"))
    plain = [{"id": "a", "x": None, "n": 3, "v": [0.5, None], "at": None}]
    assert json.dumps(rows_of_frame(frame)) == json.dumps(plain)
    with pytest.raises(InputError, match="Row 1: 'x' holds a set"):
        rows_of_frame(pandas.DataFrame({"x": [{1}]}))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", {"train": ROWS, "test": ROWS}, 'set rows = "train" or "test"'),
        ("a.json", '{\n"examples": [\n{"q": ', "a.json:3: This is not valid JSON"),
        ("a.parquet", "version https://git-lfs", "a.parquet: This is damaged, or not Parquet"),
        ("a.xlsx", "PK", "a.xlsx: This is damaged, or not a workbook"),
        ("a.yaml", "", "a.yaml: Cases are read from .csv"),
    ],
)
def test_a_bad_file_is_named(tmp_path, name, content, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read_rows(saved(tmp_path, name, content))


@pytest.mark.parametrize(
    ("rows", "ids"),
    [
        ([{"task_id": "a", "ID": 7}], ["7"]),
        (
            [{"doc_id": 1, "task_id": "HumanEval/0"}, {"doc_id": 1, "task_id": "b"}],
            ["HumanEval/0", "b"],
        ),
        ([{"label_id": 1, "key": 1000}], ["1000"]),
    ],
)
def test_an_id_comes_from_a_column_that_names_each_row(rows, ids):
    assert list(identify(rows, "")) == ids


def test_a_bad_id_names_its_row():
    with pytest.raises(InputError, match="Row 2: The id '1' is also on row 1"):
        identify([{"id": 1}, {"id": "1"}], "")
    with pytest.raises(InputError, match=r"Row 1: This case needs an 'nme'.*Did you mean 'name'"):
        identify([{"name": 1}], "", "nme")


@given(st.lists(st.tuples(st.sampled_from("abcd"), st.integers(0, 2)), min_size=1), st.randoms())
def test_made_ids_survive_order_wording_new_rows_and_new_targets(pairs, random):
    rows = [{"doc": {"q": q, "target": target}} for q, target in pairs]
    cases = identify(rows, "{{doc.q}}")
    assert list(cases.values()) == rows
    changed = [*random.sample(rows, len(rows)), {"doc": {"q": "new"}}]
    assert cases.items() <= identify(changed, "Now answer {{ Doc['q'] }}").items()
    corrected = [{"doc": row["doc"] | {"target": 9}} for row in rows]
    assert identify(corrected, "{{doc.q}}").keys() == cases.keys()
