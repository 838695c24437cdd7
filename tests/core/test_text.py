"""Every reader gives the same text, however the file was saved."""

import gzip

import pytest

from openeval import InputError, read_text
from openeval.core import text
from openeval.unstable import decode_file, head_of, open_text

TEXT = "café 😀\r\n" * 20_000


def streamed(path):
    with open_text(path) as file:
        return file.read()


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_bom_names_the_encoding(tmp_path, encoding, pack):
    data = ("\ufeff" + TEXT).encode(encoding)
    (path := tmp_path / "file").write_bytes(pack(data))
    assert streamed(path) == decode_file(data, path) == TEXT
    assert read_text(path) == TEXT.replace("\r\n", "\n")
    assert head_of(path) == TEXT.encode()[:65536]


@pytest.mark.parametrize("read", [read_text, streamed])
@pytest.mark.parametrize("encoding", ["cp1252", "utf-32", "utf-16-le"])
def test_other_encodings_are_refused(tmp_path, encoding, read):
    (path := tmp_path / "file").write_bytes("café au lait".encode(encoding))
    with pytest.raises(InputError, match="not UTF-8"):
        read(path)


@pytest.mark.parametrize("data", [b"", b"PK\x03\x04\xff\x00", b"\xff\xfe\x00\xd8ab", b"\x1f\x8bno"])
def test_the_head_of_a_binary_file_is_its_own(tmp_path, data):
    (path := tmp_path / "file").write_bytes(data)
    assert head_of(path) == data


def test_gzip_that_is_cut_short_has_a_head_and_is_refused(tmp_path):
    (path := tmp_path / "file").write_bytes(gzip.compress(b"some words")[:-6])
    assert head_of(path) == b"some words"
    with pytest.raises(InputError, match="cut short"):
        streamed(path)


def test_a_gzip_bomb_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "MAX_FILE_BYTES", 1 << 20)
    (path := tmp_path / "file").write_bytes(gzip.compress(b" " * (2 << 20)))
    with pytest.raises(InputError, match="unpacks to over 1 MiB"):
        streamed(path)
