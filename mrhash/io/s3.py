"""The `Storage` for files on S3."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from fnmatch import fnmatchcase

from botocore.exceptions import BotoCoreError, ClientError
from mrjob.fs.s3 import S3Filesystem
from mrjob.parse import parse_s3_uri

from ..errors import FileError
from . import listing, local_files
from .compression import Readable
from .storage import ClusterStorage, StoredFile

AWS_ERRORS = (BotoCoreError, ClientError)
# EMRFS makes a key with this suffix beside each folder, and takes that key for the folder.
FOLDER_MARKER = "_$folder$"


@contextmanager
def reporting_aws_errors(problem: str = "AWS refused, or could not be reached") -> Iterator[None]:
    """Turn an error from boto3 into a `FileError` that starts with these words."""
    try:
        yield
    except AWS_ERRORS as error:
        raise FileError(f"{problem}: {error}") from None


class S3Storage(ClusterStorage):
    """S3, reached with the credentials, endpoint and part size of mrjob's file system."""

    def __init__(self, fs: S3Filesystem) -> None:
        self._fs, self._client = fs, fs.make_s3_client()

    def list_files(self, *paths: str) -> list[StoredFile]:
        files, missing = self.look_at(list(paths), None)
        if missing:
            raise FileError(f"Input path {missing[0]} does not exist!")
        return files

    def look_at(self, inputs: list[str], output: str | None) -> tuple[list[StoredFile], list[str]]:
        files, missing = [], []
        for path in inputs:
            with reporting_aws_errors(f"cannot list {path}"):
                if not (found := list(self.find(path))):
                    missing.append(path)
            files += [file for file in found if not listing.is_skipped(file.uri, [path])]
        if output and not any(map(self._fs.exists, _with_marker(output))):
            missing.append(output)
        return files, missing

    def find(self, uri: str) -> Iterator[StoredFile]:
        """Yield every file in a path, folder or glob, even a hidden one. A * stops at a /."""
        scheme, _, rest = uri.partition("://")
        bucket, _, pattern = rest.partition("/")
        prefix = pattern[: min(map(f"{pattern}*?[".index, "*?["))]
        wanted = list(filter(None, pattern.split("/")))
        pages = self._client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix)
        for each in pages.search("Contents || `[]`"):
            parts = each["Key"].split("/")
            is_match = len(parts) >= len(wanted) and all(map(fnmatchcase, parts, wanted))
            if is_match and not each["Key"].endswith(("/", FOLDER_MARKER)):
                yield StoredFile(f"{scheme}://{bucket}/{each['Key']}", each["Size"])

    @contextmanager
    def open(self, uri: str) -> Iterator[Readable]:
        bucket, key = parse_s3_uri(uri)
        with (
            reporting_aws_errors(),
            closing(self._client.get_object(Bucket=bucket, Key=key)["Body"]) as body,
        ):
            yield body

    @reporting_aws_errors()
    def put(self, path: str, uri: str) -> None:
        for file in local_files.expand(path):
            self._fs.put(file, uri + file.removeprefix(path))

    @reporting_aws_errors()
    def get(self, uri: str, path: str) -> None:
        for file in self._fs.ls(folder := uri.rstrip("/") + "/"):
            name = os.path.normpath(file.removeprefix(folder))
            if name.startswith(("..", "/")):
                raise FileError(f"{file} is not a part of the output")
            if not file.endswith("/"):
                os.makedirs(os.path.dirname(copy := os.path.join(path, name)), exist_ok=True)
                self._client.download_file(*parse_s3_uri(file), copy)

    @reporting_aws_errors()
    def remove(self, uri: str) -> None:
        for each in _with_marker(uri):
            self._fs.rm(each)


def _with_marker(folder: str) -> list[str]:
    return [folder, folder.rstrip("/") + FOLDER_MARKER]
