"""Counts words, and prints `word<TAB>count` in the byte order of the words."""

import argparse
import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
from mrjob.protocol import BytesValueProtocol

from mrhash import MRJob, folds
from mrhash.protocol import RawKeyProtocol, WordBlockProtocol
from streaming_jobs import words


def regex(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{text!r} is not a regular expression: {error}") from None
    return text


class WordCount(MRJob):
    FOLD = folds.Sum
    INTERNAL_PROTOCOL = OUTPUT_PROTOCOL = RawKeyProtocol
    BATCHES_SPAN_FILES = True
    DEFAULT_RUNNER = "local"

    def configure_args(self) -> None:
        super().configure_args()
        self.add_passthru_arg("--lower", action="store_true", help="count words in lower case")
        self.add_passthru_arg(
            "--pattern",
            type=regex,
            metavar="REGEX",
            help="count the matches of this Python regular expression in each line, and not the "
            "words between spaces; with --lower it matches in either case",
        )
        self.add_passthru_arg("--unsorted", action="store_true", help="print words in any order")

    def sort_keys(self) -> bool:
        return not self.options.unsorted

    def input_protocol(self) -> Any:
        pattern = self.options.pattern
        needs_lines = pattern is not None and words.needs_lines(re.compile(pattern))
        return BytesValueProtocol() if needs_lines else WordBlockProtocol()

    def mapper_batch(self, lines: pa.Array) -> Iterator[tuple[pa.Array, int]]:
        texts, lower = lines.to_numpy(zero_copy_only=False).tolist(), self.options.lower
        if self.options.pattern is None:
            for text in texts:
                yield words.split(words.lower(text) if lower else text), 1
        else:
            pattern = re.compile(self.options.pattern, re.IGNORECASE if lower else 0)
            yield words.find(pattern, texts, lower), 1


if __name__ == "__main__":
    WordCount.run()
