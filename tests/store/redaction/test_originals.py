import json
import sqlite3
from contextlib import closing

import pytest

from openeval.core.events.blob_buffer import BlobBuffer
from openeval.core.recording.redaction import Mask
from openeval.plugins.openeval_compat import run_folder
from openeval.store.redaction.originals import masked_originals

SECRET = 'sk-live-9f3Kq7Zx"é0Lm2Vb8Nc4Rt6Yw1Hd5Js'


def masked_copy(source, target):
    buffer = BlobBuffer()
    kept = run_folder.RunFolder(source).keep("", buffer.put, pytest.fail)
    masked = masked_originals(kept, buffer.blobs.get, Mask(SECRET))
    run_folder.write_kept(kept, (buffer.blobs | masked).get, target)
    return masked


def pieces_in(folder):
    spelt = json.dumps(SECRET, ensure_ascii=False)[1:-1].encode()
    data = b"\0".join(path.read_bytes() for path in folder.iterdir())
    return [spelt[at : at + 8] for at in range(len(spelt) - 7) if spelt[at : at + 8] in data]


@pytest.mark.parametrize("journal", ["DELETE", "WAL"])
@pytest.mark.parametrize("after", [470, 488, 504])
def test_a_text_split_between_pages(tmp_path, journal, after):
    """Such a value fills its last page, which holds 508 bytes. So `after` places the split."""
    (source := tmp_path / "source").mkdir()
    with closing(sqlite3.connect(source / "runner.db", isolation_level=None)) as db:
        db.executescript(f"PRAGMA page_size=512; PRAGMA journal_mode={journal}; CREATE TABLE t(v)")
        value = json.dumps(("x" * 2000 + SECRET + "y" * after)[-1200:], ensure_ascii=False)
        db.execute("INSERT INTO t VALUES (?)", [value])
        assert pieces_in(source)
        assert all(Mask(SECRET).blob(p.read_bytes()) == p.read_bytes() for p in source.iterdir())
        masked_copy(source, tmp_path / "copy")
    assert pieces_in(tmp_path / "copy") == []
    if journal == "DELETE":
        with closing(sqlite3.connect(tmp_path / "copy/runner.db")) as db:
            assert db.execute("PRAGMA integrity_check").fetchone() == ("ok",)


def test_a_database_without_the_text_is_left_alone(tmp_path):
    (source := tmp_path / "source").mkdir()
    with closing(sqlite3.connect(source / "runner.db", isolation_level=None)) as db:
        db.executescript("CREATE TABLE t(v); INSERT INTO t VALUES ('sk-live-another-key')")
    assert masked_copy(source, tmp_path / "copy") == {}


def test_a_text_split_between_parts(tmp_path, monkeypatch):
    monkeypatch.setattr(run_folder, "PART_BYTES", 100)
    (source := tmp_path / "source").mkdir()
    (source / "log").write_text(f"{'a' * 80}{SECRET}{'b' * 200}", "utf-8")
    assert len(masked_copy(source, tmp_path / "copy")) == 2
    stars = "*" * len(SECRET.encode())
    assert (tmp_path / "copy/log").read_text() == f"{'a' * 80}{stars}{'b' * 200}"
