"""Spreads a join's hot keys over all its reducers.

The other table's rows for a hot key are dealt out, and its primary rows go to every reducer.
Dealing starts at the key's own reducer, so that one alone can tell whether they have any match.
"""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..columns import arrays, order
from ..columns.keys import hashes as key_hashes
from ..engine.join.hashjoin import split_by
from ..engine.join.indexed import Matches

# A key is hot if it alone is more work than this share of an even reducer's.
HOT_SHARE = 0.5


class HotKeyRouter:
    """Sends each row of a join to the reducer for its hash, unless its key is hot."""

    def __init__(self, shares: Mapping[bytes, float], partitions: int) -> None:
        hot = [key for key, share in shares.items() if share * partitions > HOT_SHARE]
        self._keys = pa.array(hot * (partitions > 1), pa.binary())
        self._hashes, self._partitions = key_hashes(self._keys), partitions
        self.spread_keys = len(self._keys)

    def _rows_of(self, keys: pa.Array, hashes: np.ndarray) -> np.ndarray:
        """Return the positions of the rows whose keys are hot."""
        likely = (
            np.flatnonzero(np.isin(hashes, self._hashes)) if self.spread_keys else np.zeros(0, int)
        )
        return likely[pc.is_in(keys.take(likely), self._keys).to_numpy(zero_copy_only=False)]

    def route(self, rows: pa.Table, is_primary: bool) -> Iterator[tuple[int, pa.Table]]:
        keys, hashes = arrays.whole(rows["key"]), rows["hash"].to_numpy()
        homes, hot = hashes % self._partitions, self._rows_of(keys, hashes)
        if keys.null_count:  # these match nothing, so they can go anywhere
            nulls = np.flatnonzero(keys.is_null().to_numpy(zero_copy_only=False))
            homes[nulls] = np.arange(len(nulls)) % self._partitions
        if len(hot) and not is_primary:
            for _, same in order.groups(pc.index_in(keys.take(hot), self._keys).to_numpy()):
                homes[hot[same]] = (homes[hot[same]] + np.arange(len(same))) % self._partitions
        yield from split_by(rows, homes)
        if len(hot) and is_primary:
            copies, own = rows.take(hot), homes[hot]
            yield from ((each, copies.filter(own != each)) for each in range(self._partitions))

    def without_copies(self, results: Iterable[Matches], reducer: int) -> Iterator[Matches]:
        """Yield the results. A primary row that stands alone is kept only by its own reducer."""
        copied = self._keys.filter(self._hashes % self._partitions != reducer)
        for keys, primary, other in results:
            if other is None and primary is not None and len(copied):
                is_own = pc.invert(pc.is_in(keys, copied))
                keys, primary = keys.filter(is_own), primary.filter(is_own)
            if len(keys):
                yield Matches(keys, primary, other)
