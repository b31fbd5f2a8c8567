"""Runs `mrhash wordcount` as an ordinary mrjob job with the same options, for `mrhash compare`."""

import re
from collections.abc import Iterator
from typing import Any

from mrjob.protocol import BytesValueProtocol, JSONProtocol
from mrjob.step import MRStep

from streaming_jobs import wordcount


class WordCount(wordcount.WordCount):
    INTERNAL_PROTOCOL = JSONProtocol

    def input_protocol(self) -> Any:
        return BytesValueProtocol()

    def steps(self) -> list[MRStep]:
        return [MRStep(mapper=self.words, combiner=self.total, reducer=self.total)]

    def words(self, _: None, line: bytes) -> Iterator[tuple[str, int]]:
        text, lower = line.decode("utf-8-sig", "surrogateescape"), self.options.lower
        if self.options.pattern is None:
            found = text.split()
        else:
            pattern = re.compile(self.options.pattern, re.IGNORECASE if lower else 0)
            found = [match[0] for part in text.split("\r") for match in pattern.finditer(part)]
        for word in filter(None, found):
            yield word.lower() if lower else word, 1

    def total(self, word: str, counts: Iterator[int]) -> Iterator[tuple[str, int]]:
        yield word, sum(counts)


if __name__ == "__main__":
    WordCount.run()
