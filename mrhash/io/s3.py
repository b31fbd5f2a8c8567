"""Listing and reading files on S3."""

import os
from contextlib import closing
from fnmatch import fnmatchcase
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError
from mrjob.parse import parse_s3_uri

from ..errors import FileError
from . import compression


class Store:
    def __init__(self, client: Any) -> None:
        self._client = client

    def list_files(self, uri: str) -> list[tuple[str, int]]:
        """The URI and size of each file in a path, folder or glob. As in Hadoop, * stops at a /."""
        try:
            found = self.find(uri)
        except (BotoCoreError, ClientError) as error:
            raise FileError(f"cannot list {uri}: {error}") from None
        if not found:
            raise FileError(f"Input path {uri} does not exist!")
        return found

    def find(self, uri: str) -> list[tuple[str, int]]:
        scheme, _, rest = uri.partition("://")
        bucket, _, pattern = rest.partition("/")
        prefix = pattern[: min(map(f"{pattern}*?[".index, "*?["))]
        wanted = list(filter(None, pattern.split("/")))
        found = []
        for page in self._client.get_paginator("list_objects_v2").paginate(
            Bucket=bucket, Prefix=prefix
        ):
            for each in page.get("Contents", []):
                parts = each["Key"].split("/")
                is_marker = each["Key"].endswith(("/", "_$folder$"))
                if (
                    not is_marker
                    and len(parts) >= len(wanted)
                    and all(map(fnmatchcase, parts, wanted))
                ):
                    found.append((f"{scheme}://{bucket}/{each['Key']}", each["Size"]))
        return found

    def head(self, uri: str, size: int) -> bytes:
        """The first bytes of a file, unpacked. With a size of -1, all of them."""
        bucket, key = parse_s3_uri(uri)
        with closing(self._client.get_object(Bucket=bucket, Key=key)["Body"]) as body:
            if size < 0:
                return b"".join(compression.decode(body, uri))
            return compression.head(body, uri, size)

    def download(self, uri: str, path: str) -> None:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        self._client.download_file(*parse_s3_uri(uri), path)
