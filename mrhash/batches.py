"""The engine's own helpers for Arrow arrays, for jobs that work on whole batches."""

from .columns.arrays import cut, in_batches, interleave, join_fields, views
from .columns.keys import hashes, murmur_hashes, number
from .columns.order import groups

__all__ = [
    "cut",
    "groups",
    "hashes",
    "in_batches",
    "interleave",
    "join_fields",
    "murmur_hashes",
    "number",
    "views",
]
