"""Sorting rows by the text of their keys, which is the order that stock reducers see."""

import random

import numpy as np
import pyarrow as pa

from ...columns import order
from ...columns.rows import are_distinct, number_keys
from ..encode.codecs import Codec

SAMPLE_ROWS = 2048  # enough to see repeats among a few million rows


def rank_keys(rows: pa.Table, codec: Codec) -> tuple[pa.Array, np.ndarray]:
    """Return the text of the distinct keys, in order, and each row's index among them."""
    if len(rows) == 1:
        return codec.key_text(rows["key"]), np.zeros(1, np.int32)
    if _has_many_repeats(rows):
        keys, key_of_row = number_keys(rows)
        texts = codec.key_text(keys)
        by_text = order.by_bytes(texts)
        return texts.take(by_text), order.inverse(by_text).take(key_of_row)
    texts = codec.key_text(rows["key"])
    by_text = order.by_bytes(texts)
    texts = texts.take(by_text)
    starts = order.run_starts(texts)
    ranks = np.repeat(np.arange(len(starts) - 1, dtype=np.int32), np.diff(starts))
    distinct = texts if len(starts) > len(texts) else texts.take(starts[:-1])
    return distinct, ranks[order.inverse(by_text)]


def sort_rows(rows: pa.Table, codec: Codec, by_value: bool) -> pa.Table:
    """Return the rows sorted by the text of the key, and then of the value if `by_value`."""
    rows = codec.encoded(rows, "key")
    rows = codec.encoded(rows, "value") if by_value else rows
    if len(rows) == 1:
        return rows
    if by_value:
        return rows.take(order.by_bytes(rows["value"], within=rank_keys(rows, codec)[1]))
    if _has_many_repeats(rows):
        return rows.take(order.by_number(rank_keys(rows, codec)[1]))
    return rows.take(order.by_bytes(rows["key"]))


def _has_many_repeats(rows: pa.Table) -> bool:
    """Return whether keys repeat so often that it is quicker to sort only the distinct ones.

    With n rows and k distinct keys, a sample of s has about s * s / 2k repeats.
    """
    if len(rows) <= 8 * SAMPLE_ROWS or are_distinct(rows):
        return False
    chosen = sorted(random.Random(0).sample(range(len(rows)), SAMPLE_ROWS))
    sample = rows["key"].take(np.array(chosen))
    repeats = SAMPLE_ROWS - len(sample.unique())
    return bool(repeats * len(rows) > SAMPLE_ROWS**2)
