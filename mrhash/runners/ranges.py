"""Giving each local reducer a range of keys, so that the parts in name order are in key order."""

from ..tasks.files import Entry

type KeyRange = tuple[str | None, str | None]

# A reducer is worth starting for this many rows.
ROWS_PER_REDUCER = 20_000


def choose_ranges(packs: list[Entry], slots: int, wanted: int | None) -> list[KeyRange]:
    """Ranges of about equal rows. Unless a number is `wanted`, none of them is empty.

    >>> pack = Entry(0, 0, 0, 0, 0, rows=40, samples=["61", "62", "63", "64"])
    >>> choose_ranges([pack], slots=8, wanted=None), choose_ranges([pack], slots=8, wanted=2)
    ([(None, None)], [(None, '63'), ('63', None)])
    """
    total = sum(pack.rows for pack in packs)
    count = wanted or max(1, min(slots, total // ROWS_PER_REDUCER))
    samples = sorted((key, pack.rows / len(pack.samples)) for pack in packs for key in pack.samples)
    bounds: list[str] = []
    seen, previous = 0.0, None
    for key, rows in samples:
        is_due = len(bounds) + 1 < count and seen >= total * (len(bounds) + 1) / count
        if is_due and key != previous:
            bounds.append(key)
        seen, previous = seen + rows, key
    ranges: list[KeyRange] = list(zip([None, *bounds], [*bounds, None]))
    nothing = ("", "")
    return ranges + [nothing] * ((wanted or 0) - len(ranges))
