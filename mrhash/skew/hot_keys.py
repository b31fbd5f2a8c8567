"""Spreading a join's hot keys over all its reducers.

The other table's rows for a hot key are dealt out, and its primary rows go to every reducer.
Dealing starts at the key's own reducer, so that one alone can tell whether they have any match.
"""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..columns import arrays, order
from ..columns.keys import hashes as key_hashes

# A key is hot if it alone is more work than this share of an even reducer's.
HOT_SHARE = 0.5


class HotKeys:
    def __init__(self, shares: Mapping[bytes, float], partitions: int) -> None:
        hot = [key for key, share in shares.items() if share * partitions > HOT_SHARE]
        self.keys = pa.array(hot * (partitions > 1), pa.binary())
        self._hashes, self._partitions = key_hashes(self.keys), partitions

    def _rows_of(self, keys: pa.Array, hashes: np.ndarray) -> np.ndarray:
        likely = (
            np.flatnonzero(np.isin(hashes, self._hashes)) if len(self.keys) else np.zeros(0, int)
        )
        return likely[pc.is_in(keys.take(likely), self.keys).to_numpy(zero_copy_only=False)]

    def partitions_of(self, rows: pa.Table, is_primary: bool) -> np.ndarray:
        keys, hashes = arrays.whole(rows["key"]), rows["hash"].to_numpy()
        homes, hot = hashes % self._partitions, self._rows_of(keys, hashes)
        if keys.null_count:  # these match nothing, so they can go anywhere
            nulls = np.flatnonzero(keys.is_null().to_numpy(zero_copy_only=False))
            homes[nulls] = np.arange(len(nulls)) % self._partitions
        if len(hot) and not is_primary:
            for _, same in order.groups(pc.index_in(keys.take(hot), self.keys).to_numpy()):
                homes[hot[same]] = (homes[hot[same]] + np.arange(len(same))) % self._partitions
        return homes

    def copies(self, rows: pa.Table) -> pa.Table:
        """The primary rows that every reducer needs."""
        return rows.take(self._rows_of(arrays.whole(rows["key"]), rows["hash"].to_numpy()))

    def are_copies(self, keys: pa.Array, reducer: int) -> pa.Array:
        return pc.is_in(keys, self.keys.filter(self._hashes % self._partitions != reducer))
