"""Our own JSON readers agree with the standard library's, wherever the text is cut or split."""

import json
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from openeval import InputError
from openeval.plugins._shared import json_stream
from openeval.plugins.importers.json_head import head_keys
from openeval.plugins.importers.json_lines import json_lines

TEXT = st.text('ab"\\{}[]:, \n\u2028é😀\0', max_size=30)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=8,
)
OBJECTS = st.dictionaries(TEXT, VALUES, max_size=3)
INDENTS = st.sampled_from([None, 0, 2])


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("json") / "file"


def streamed(path, text, chunk):
    path.write_bytes(text.encode())
    with patch.object(json_stream, "_CHUNK", chunk):
        return list(json_stream.members(path, "rows"))


@settings(max_examples=60)
@given(OBJECTS, st.lists(VALUES, max_size=4), INDENTS, st.booleans(), st.integers(1, 40))
def test_members_are_the_files_own_at_any_chunk_size(path, header, rows, indent, nested, chunk):
    whole = {"rows": {"rows": rows} if nested else rows} | header
    text = json.dumps(whole, indent=indent, ensure_ascii=nested)
    found = streamed(path, "\ufeff" + text.replace("\n", "\r\n"), chunk)
    assert [each[:2] for each in found] == [*(("rows", row) for row in rows), *header.items()]
    for each in found:
        assert json.loads(each.text) == each.value
        assert each.text.split("\r\n")[0] in text.split("\n")[each.line - 1]


@settings(max_examples=100)
@given(st.lists(VALUES, max_size=3), st.data(), st.integers(1, 40))
def test_it_refuses_exactly_what_is_not_json(path, rows, data, chunk):
    text = json.dumps({"a": 1.5, "rows": rows, "b": None})
    at = data.draw(st.integers(1, len(text)))
    text = text[:at] + data.draw(
        st.sampled_from(["", text[at + 1 :], *(c + text[at:] for c in ',}]"1')])
    )
    try:
        json.loads(text)
    except ValueError:
        with pytest.raises(InputError, match="not valid JSON"):
            streamed(path, text, chunk)
    else:
        assert streamed(path, text, chunk)


@settings(max_examples=60)
@given(st.dictionaries(st.text("ab", min_size=1), VALUES, min_size=1), INDENTS, st.integers(0, 200))
def test_head_keys_are_never_words_from_inside_a_value(value, indent, cut):
    def keys(each):
        if isinstance(each, list):
            return [key for element in each for key in keys(element)]
        return [json.dumps(key)[1:-1] for key in each] if isinstance(each, dict) else []

    text = json.dumps(value, indent=indent).encode()
    real = {*value, *(f"{key}.{inner}" for key in value for inner in keys(value[key]))}
    assert head_keys(text[:cut]) <= head_keys(text) == real
    assert not head_keys(text + b"\n" + text)


@settings(max_examples=40)
@given(st.lists(OBJECTS | st.sampled_from(["", " ", "{", "[]"])), st.sampled_from(["\n", "\r\n"]))
def test_each_line_stands_alone(path, rows, end):
    lines = [row if isinstance(row, str) else json.dumps(row, ensure_ascii=False) for row in rows]
    path.write_bytes(("\ufeff" + end.join(lines)).encode())
    found = [
        (e.line, None) if isinstance(e, InputError) else (e.number, e.value)
        for e in json_lines(path)
    ]
    assert found == [
        (number, None if isinstance(row, str) else row)
        for number, row in enumerate(rows, 1)
        if row not in ("", " ")
    ]
