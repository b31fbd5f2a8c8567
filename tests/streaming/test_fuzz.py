"""Whatever the settings and keys, the result is a value or one of our errors."""

import os
from contextlib import suppress

import pyarrow as pa
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from mrhash.columns.rows import make_rows
from mrhash.errors import MRHashError
from mrhash.streaming import keyfields
from mrhash.streaming.command_line import CommandLine
from mrhash.streaming.config import KEY_SEPARATOR, StreamingConfig, reason_for_stock
from mrhash.streaming.input_files import _without_braces, splits
from mrhash.streaming.keyspec import KeySpec
from mrhash.streaming.lines import key_rule
from tests.streaming.commands import LIB

KEY_FIELDS = [
    f"-Dmapreduce.job.output.key.comparator.class={LIB}.KeyFieldBasedComparator",
    *("-partitioner", f"{LIB}.KeyFieldBasedPartitioner", "-mapper", "cat"),
]
NAMES = [
    *(f"mapreduce.partition.key{kind}.options" for kind in ("comparator", "partitioner")),
    *(KEY_SEPARATOR, "num.key.fields.for.partition", "mapreduce.job.maps", "fs.local.block.size"),
    *("stream.num.map.output.key.fields", "stream.map.output.field.separator"),
]
WORDS = ["-k", "-", "0", "1", "2", "999999999", ".", ",", "n", "r", " ", "\t", "é", "\udcff", "²"]
KEYS = st.lists(
    st.lists(st.sampled_from([*(bytes([b]) for b in b",,-.019e \0\xff"), "é".encode()])).map(
        b"".join
    ),
    min_size=1,
    max_size=5,
)


def check_keys(keys, sort_specs, partition_specs, separator):
    array = pa.array([b"before", *keys], pa.binary())[1:]
    if sort_specs:
        texts = keyfields.sortable(array, sort_specs, separator)
        assert keyfields.restored(make_rows(texts, texts))["key"].to_pylist() == keys
    numbers = keyfields.partitions(array, 3, partition_specs, separator).tolist()
    assert len(numbers) == len(keys) and set(numbers) <= {0, 1, 2}


@given(
    st.dictionaries(
        st.sampled_from(NAMES),
        st.lists(st.sampled_from(WORDS), max_size=6).map("".join),
        max_size=3,
    ),
    KEYS,
)
@example({"fs.local.block.size": "64m"}, [b""])
@example({"num.key.fields.for.partition": "9" * 30}, [b"a\tb"])
def test_settings_that_the_engine_accepts_can_be_carried_out(settings, keys):
    command, _ = CommandLine.parse([*(f"-D{n}={v}" for n, v in settings.items()), *KEY_FIELDS])
    config = StreamingConfig.of(command, command.settings(), None)
    if not reason_for_stock(command, config, is_hadoop=False):
        separator = config.separator(KEY_SEPARATOR)
        check_keys(keys, config.sort_specs, config.partition_specs, separator)
        assert key_rule(config, "map").rejoin(b"\n".join([*keys, b""]), b"\t")
        with suppress(MRHashError):
            assert len(splits([os.devnull], config)) == 1


PLACES = st.integers(1, 4) | st.just(999_999_999)
ENDS = st.just(0) | PLACES
SPECS = st.builds(KeySpec, PLACES, PLACES, ENDS, ENDS, st.booleans(), st.booleans())


@given(KEYS, st.lists(SPECS, max_size=3))
@example([b""], [KeySpec(is_numeric=True)])
def test_any_key_survives_any_specs(keys, specs):
    check_keys(keys, specs, specs, b",")


@given(st.text("{},a", max_size=12))
@example("{a,{b,c},d}")
@example("{" * 3000 + "}" * 3000)
def test_any_list_of_globs_is_parted_at_commas_and_then_expanded(value):
    items = CommandLine({"input": [value]}).listed("input")
    assert "".join(items).replace(",", "") == value.replace(",", "")
    assert all(map(_without_braces, items))


def test_nested_braces_stay_in_one_input():
    assert CommandLine({"input": ["{a,{b,c},d},e"]}).listed("input") == ["{a,{b,c},d}", "e"]


@pytest.mark.parametrize("encoding", ["nonsense", "shift_jis"])
def test_a_settings_file_in_an_unknown_encoding_is_refused(encoding, tmp_path):
    (tmp_path / "site.xml").write_text(f'<?xml version="1.0" encoding="{encoding}"?><a/>')
    with pytest.raises(MRHashError, match="cannot read the settings in"):
        CommandLine({"conf": [str(tmp_path / "site.xml")]}).settings()
