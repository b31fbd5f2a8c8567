"""Protocols that mrhash adds to mrjob's."""

import json
from typing import Any

from mrjob.protocol import BytesValueProtocol


class RawKeyProtocol:
    """Writes the key's own bytes, a tab, and the value as JSON, as a stock word count does.

    Keys are written from `bytes` or `str`, read as `bytes`, and must not hold a line break.

    >>> RawKeyProtocol().write("whale", 2)
    b'whale\\t2'
    """

    def read(self, line: bytes) -> tuple[bytes, Any]:
        key, value = line.rsplit(b"\t", 1)
        return key, json.loads(value)

    def write(self, key: bytes | str, value: Any) -> bytes:
        return self.key_bytes(key) + b"\t" + json.dumps(value).encode()

    @staticmethod
    def key_bytes(key: bytes | str) -> bytes:
        if isinstance(key, str):
            return key.encode("utf-8", "surrogateescape")
        if isinstance(key, bytes):
            return key
        raise TypeError(f"keys must be str or bytes, not {type(key).__name__}")


class WordBlockProtocol(BytesValueProtocol):
    """Gives a `mapper_batch` blocks in place of lines, which saves finding the lines.

    Each element is a block of raw bytes that ends at a line break or, in a very long line, a space.
    """
