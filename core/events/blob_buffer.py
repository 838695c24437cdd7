"""Blobs that wait for the append which commits them."""

from collections.abc import Iterable

from openeval.core.codec import Address, Json, address_of, dumps, encode_text


class BlobBuffer:
    """Collects blobs by address. Keys are masked first, at equal length so that spans stand."""

    def __init__(self, keys: Iterable[str] = ()) -> None:
        self.blobs: dict[Address, bytes] = {}
        self._keys = [encode_text(key) for key in keys]

    def put(self, data: bytes) -> Address:
        """Keep bytes, and return their address."""
        for key in self._keys:
            data = data.replace(key, b"*" * len(key))
        address = address_of(data)
        self.blobs[address] = data
        return address

    def put_text(self, text: str) -> Address:
        """Keep a text, and return its address."""
        return self.put(encode_text(text))

    def put_json(self, value: Json) -> Address:
        """Keep a JSON value, and return its address."""
        return self.put(dumps(value))
