import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrhash.errors import MRHashError
from mrhash.streaming import keyspec
from mrhash.streaming.command_line import FLAGS, CommandLine
from mrhash.streaming.config import StreamingConfig, reason_for_stock
from tests.streaming.commands import COMPARATOR, LIB, arguments


def reason(text, is_hadoop=True):
    command, _ = CommandLine.parse(arguments(f"{text} -mapper cat"))
    return reason_for_stock(
        command, StreamingConfig.of(command, command.settings(), None), is_hadoop
    )


def test_later_kinds_of_setting_take_precedence(tmp_path):
    (tmp_path / "site.xml").write_text(
        "<configuration><property><name>a</name><value>file</value></property>"
        "<property><name>map.output.key.field.separator</name><value> </value></property>"
        "</configuration>"
    )
    args = "-jobconf b=jobconf -numReduceTasks 2 -D b=d -Da=d -D mapred.reduce.tasks=9 "
    args += f"-conf {tmp_path}/site.xml -fs name:1"
    assert CommandLine.parse(args.split())[0].settings() == {
        "a": "d",
        "b": "jobconf",
        "fs.defaultFS": "hdfs://name:1",
        "mapreduce.job.reduces": "2",
        "mapreduce.map.output.key.field.separator": " ",
    }


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-reducer com.example.Sum", "its reducer is the Java class com.example.Sum"),
        ("-libjars a.jar -combiner Sum", "its combiner is the Java class Sum"),
        ("-io typedbytes", "stream.map.output is typedbytes"),
        (f"-partitioner {LIB}.TotalOrderPartitioner", "its partitioner is"),
        ("-D mapred.output.key.comparator.class=my.Order", "its comparator is my.Order"),
        ("-D mapred.output.value.groupfn.class=my.Order", "group.comparator.class is set"),
        (f"{COMPARATOR} -D mapred.text.key.comparator.options=-k1,1g", "-k1,1g is not of the form"),
        (
            f"{COMPARATOR} -D mapred.text.key.comparator.options=-n "
            "-D map.output.key.field.separator=::",
            "longer than one byte",
        ),
        ("-background", "it has -background"),
    ],
)
def test_what_cannot_be_run_exactly_is_named(text, expected):
    assert expected in reason(text)


@pytest.mark.parametrize(
    "text",
    [
        "-files reduce.R -reducer reduce.R",
        "-D mapred.text.key.comparator.options=-k1,1g",  # with no comparator it has no effect
        "-D stream.num.map.output.key.feilds=x",
        "-inputformat my.Format -reducer cat -outputformat my.Format",
    ],
)
def test_what_only_looks_unusual_stays_on_the_engine(text):
    assert reason(text) is None


def test_locally_a_java_format_is_a_reason_too():
    assert reason("-inputformat my.Format", is_hadoop=False) == "its input format is my.Format"


PIECES = st.sampled_from(
    [*(f"-{flag}" for flag in FLAGS), "a=b", "=", "", "-", "{,", "'", "-1", "-D=", "NONE"]
)


@given(
    st.lists(
        PIECES | st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=4),
        max_size=8,
    )
)
def test_any_arguments_give_a_decision_or_a_plain_error(args):
    with contextlib.suppress(MRHashError):
        command, others = CommandLine.parse(args)
        assert all(arg in args for arg in others)
        config = StreamingConfig.of(command, command.settings(), None)
        assert reason_for_stock(command, config, is_hadoop=True) != ""


@given(st.text("-k0123.,nr x", max_size=14))
def test_any_key_options_give_usable_specs_or_a_value_error(options):
    with contextlib.suppress(ValueError):
        assert all(
            spec.first_field > 0 and spec.first_character > 0 for spec in keyspec.parse(options)
        )
