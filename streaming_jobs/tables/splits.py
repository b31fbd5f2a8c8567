"""Reads one split of one of a table's files, which need not all be laid out alike."""

from collections.abc import Iterator
from itertools import chain, islice

from mrhash import InputSplit, MRJob
from mrhash.errors import FileError, SplitError

from .layout import JoinInput, sniff
from .records import BadRow, OpenQuote
from .row_format import KeyedRows, RowFormat


def read_split(
    job: MRJob,
    split: InputSplit,
    blocks: Iterator[bytes],
    table: JoinInput,
    form: RowFormat,
    side: str,
) -> Iterator[KeyedRows]:
    """Yield a split's rows in batches, with their columns in the order of the table's first file.

    A split that does not start its file is assumed to begin with a record, and to have the first
    file's layout. The split before it checks the first assumption, by ending outside quotes. The
    file's first split checks the second.
    """
    own = layout = table.layout
    order, first_line = list(range(layout.width)), 1
    if split.is_first:
        head = b"".join(islice(blocks, 2))  # a last line with no line break is a block of its own
        try:
            if not (sniffed := sniff(head, split.path, table.request)):
                if any(block.strip() for block in blocks) or (head and not split.is_whole):
                    raise FileError(f"{split.path} starts with too many blank rows")
                return
            own, order = sniffed.layout, sniffed.layout.order_like(layout, split.path)
        except FileError as error:
            raise error if split.is_whole else SplitError(str(error)) from None
        if not split.is_whole and (own.dialect != layout.dialect or order != sorted(order)):
            raise SplitError(f"{split.path} is not laid out like the table's first file")
        if sniffed.titles:
            job.increment_counter("tables", "title rows skipped", sniffed.titles)
        first_line += len(head[: sniffed.body_start].splitlines())
        blocks = chain([head[sniffed.body_start :]], blocks)

    reader = own.reader(split.path, first_line)
    try:
        for cells in reader.cells(blocks, form.delimiter):
            yield form.split(cells, order, layout.keys, side)
    except BadRow as error:
        if split.is_whole or (split.is_first and not isinstance(error, OpenQuote)):
            raise
        raise SplitError(f"a split of {split.path} may end inside a record") from None
    if reader.blank_rows:
        job.increment_counter("tables", "rows of empty fields skipped", reader.blank_rows)
