"""The format for a mapper that wants words, and has no use for lines."""

import numpy as np
import pyarrow as pa

from ...columns import arrays
from ...protocol import WordBlockProtocol
from .base import chosen_by
from .lines import ByteLines


@chosen_by(WordBlockProtocol)
class WordBlocks(ByteLines):
    """A whole block as one element. In a very long line, a block ends between two words."""

    breaks = b"\r \t"

    def batch(self, block: bytes) -> pa.Array:
        return arrays.from_offsets(np.array([0, len(block)]), block)
