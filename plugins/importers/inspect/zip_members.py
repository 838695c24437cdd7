"""Zip members in deflate or zstd, which `zipfile` reads only from Python 3.14."""

import struct
import zipfile
import zlib
from pathlib import Path
from typing import Self

import zstandard

from openeval import InputError
from openeval.unstable import MAX_RECORD_BYTES

_ZSTD = 93
_MOST_EXPANSION, _ALWAYS_FINE = 200, 128 << 20
"""Logs expand 3 to 30 times. One that is past both of these is a bomb."""


class Archive:
    def __init__(self, path: Path) -> None:
        self._path, self._zstd = path, zstandard.ZstdDecompressor()
        self._size = path.stat().st_size
        try:
            self._zip = zipfile.ZipFile(path)
        except (zipfile.BadZipFile, NotImplementedError):
            raise InputError("This archive is cut short or damaged. Copy it again.", path) from None
        # A name can occur twice, and then the later member counts.
        self.names = {info.filename: info for info in self._zip.infolist()}
        expanded = sum(info.file_size for info in self.names.values())
        if expanded > max(_ALWAYS_FINE, _MOST_EXPANSION * self._size):
            self._zip.close()
            raise InputError(
                f"This archive expands more than {_MOST_EXPANSION} times. If you trust it, "
                "import the result of `inspect log convert --to json`.",
                path,
            )

    def read(self, name: str) -> bytes:
        info, place = self.names[name], f"{self._path}!{name}"
        if info.file_size > MAX_RECORD_BYTES:
            raise InputError(f"This member is larger than {MAX_RECORD_BYTES >> 20} MiB.", place)
        # `zipfile` puts no bound on what the other methods expand to.
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, _ZSTD):
            raise InputError("This member is compressed with neither deflate nor zstd.", place)
        try:
            if info.compress_type != _ZSTD:
                with self._zip.open(info) as member:
                    return member.read(info.file_size + 1)
            file = self._zip.fp
            assert file is not None
            file.seek(info.header_offset + 26)
            file.seek(sum(struct.unpack("<HH", file.read(4))), 1)
            frames = self._zstd.stream_reader(
                file.read(min(info.compress_size, self._size)), read_across_frames=True
            )
            data = frames.read(info.file_size)
            if zlib.crc32(data) == info.CRC:
                return data
        except (
            zipfile.BadZipFile,
            zlib.error,
            zstandard.ZstdError,
            struct.error,
            EOFError,
            RuntimeError,
        ):
            pass
        raise InputError("This member is damaged.", place)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._zip.close()
