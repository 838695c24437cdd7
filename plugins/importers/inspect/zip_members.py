"""Zip members in deflate or zstd, which `zipfile` reads only from Python 3.14."""

import os
import struct
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Self

import zstandard

from openeval import InputError
from openeval.unstable import MAX_RECORD_BYTES

_ZSTD = 93
_MOST_EXPANSION, _ALWAYS_FINE = 200, 128 << 20
"""Logs expand 3 to 30 times. One that is past both of these is a bomb."""
_MEMBER = struct.Struct("<qQQLH")
"""Its offset, sizes packed and unpacked, CRC and method, in a tenth of a `ZipInfo`'s memory."""


class Archive:
    """A zip file, whose members are read by name."""

    def __init__(self, path: Path) -> None:
        self._path, self._zstd = path, zstandard.ZstdDecompressor()
        self._size = path.stat().st_size
        try:
            with zipfile.ZipFile(path) as listing:
                # A name can occur twice, and then the later member counts.
                self._members = {info.filename: _packed(info) for info in listing.infolist()}
        except (zipfile.BadZipFile, NotImplementedError, struct.error):
            raise InputError("This archive is cut short or damaged. Copy it again.", path) from None
        self.names = self._members.keys()
        if sum(map(self.size_of, self.names)) > max(_ALWAYS_FINE, _MOST_EXPANSION * self._size):
            raise InputError(
                f"This archive expands more than {_MOST_EXPANSION} times. If you trust it, "
                "import the result of `inspect log convert --to json`.",
                path,
            )
        self._file = path.open("rb")

    def size_of(self, name: str) -> int:
        """Return the size of a member once it is unpacked."""
        size: int = _MEMBER.unpack(self._members[name])[2]
        return size

    def read(self, name: str) -> bytes:
        """Return a member's content, or raise `InputError` if it is damaged or too large."""
        offset, packed_size, size, crc, method = _MEMBER.unpack(self._members[name])
        place = f"{self._path}!{name}"
        if size > MAX_RECORD_BYTES:
            raise InputError(f"This member is larger than {MAX_RECORD_BYTES >> 20} MiB.", place)
        if method not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, _ZSTD):
            raise InputError("This member is compressed with neither deflate nor zstd.", place)
        with suppress(zlib.error, zstandard.ZstdError, struct.error):
            data = self._stored(offset, packed_size)
            if method == _ZSTD:
                data = self._zstd.stream_reader(data, read_across_frames=True).read(size)
            elif method == zipfile.ZIP_DEFLATED:
                data = zlib.decompressobj(-zlib.MAX_WBITS).decompress(data, size + 1)
            if len(data) <= size and zlib.crc32(data) == crc:
                return data
        raise InputError("This member is damaged.", place)

    def _stored(self, offset: int, size: int) -> bytes:
        """Return the bytes after a member's header, which ends with its name and extra field."""
        self._file.seek(min(max(offset, 0), self._size) + 26)
        self._file.seek(sum(struct.unpack("<HH", self._file.read(4))), os.SEEK_CUR)
        return self._file.read(min(size, self._size))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._file.close()


def _packed(info: zipfile.ZipInfo) -> bytes:
    return _MEMBER.pack(
        info.header_offset, info.compress_size, info.file_size, info.CRC, info.compress_type
    )
