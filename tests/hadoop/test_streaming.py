"""Streaming commands, with Hadoop Streaming itself giving the expected output."""

import json
import random
import subprocess

import pytest

from mrhash.io.reading import read_split
from mrhash.model.split import Split
from tests.helpers import MRHASH, cli, run
from tests.streaming import commands

pytestmark = pytest.mark.hadoop
STOCK = ["mapred", "streaming", "-D", "mapreduce.client.progressmonitor.pollinterval=50"]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    commands.lay_out(tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


RARE = ("awk", "no tab", "no shebang", "sentinel", "old spelling", "dotted numbers")


@pytest.mark.parametrize(
    "name",
    [pytest.param(n, marks=[pytest.mark.thorough] * (n in RARE)) for n in commands.COMMANDS],
)
def test_a_command_gives_hadoops_parts_to_the_byte(name, folder):
    args = commands.arguments(commands.COMMANDS[name])
    on_hadoop = cli("streaming", *args, "-output", "hadoop").stderr
    locally = cli("streaming", "-r", "local", "--task-memory=1M", *args, "-output", "local").stderr
    stock = run([*STOCK, *args, "-output", "stock"]).stderr

    expected = commands.output(folder / "stock")
    assert any(expected.values())
    assert commands.output(folder / "hadoop") == expected
    assert commands.output(folder / "local") == expected
    assert (b"model: stock" in on_hadoop) == (name == "map only")
    if name == "combiner":
        assert all(b"\tmappers=2\n" in log for log in (on_hadoop, locally, stock))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("mapper", b"no such page"),
        ("input unread", b"`head -1` ended with input unread"),
        ("no input", b"in/absent"),
        ("output exists", b"already exists"),
    ],
)
def test_a_command_fails_as_it_does_on_hadoop(name, message, folder):
    args = [*commands.arguments(commands.FAILING[name]), "-output"]
    output = "in" if name == "output exists" else "out"
    for ours in (["streaming"], ["streaming", "-r", "local"]):
        done = subprocess.run([*MRHASH, *ours, *args, output], capture_output=True)
        assert message in done.stderr and not (folder / "out").exists()
        assert done.returncode == {"no input": 5, "output exists": 5}.get(name, 1)
    run([*STOCK, *args, output], status=done.returncode)
    assert (folder / "in/text").exists()


NUMBERS = ["0", "7", "-7", "10", "9", "-10", "0.5", "-0.25", ".75", "12.125", "12", "3x", "9" * 30]


@pytest.mark.parametrize(
    ("sort", "partition"),
    [
        ("-k2,2nr -k1,1r -k3 -k1", "-k1.2,1.3 -k3,3"),
        ("-k 3.2,3.3 -k2n,2 -k1 -r", ""),
        ("-k1.3,1 -k1", "-k2 -k9"),
    ],
)
def test_key_fields_sort_and_partition_as_hadoops_classes_do(sort, partition, folder):
    chance = random.Random(0)

    def word():
        return b"".join(
            chance.choices(
                [b"a", b"b", b"\0", "é".encode(), "🐋".encode(), b"\xff"], k=chance.randint(1, 4)
            )
        )

    keys = (b"%s,%s,%s;" % (word(), chance.choice(NUMBERS).encode(), word()) for _ in range(3000))
    (folder / "keys").write_bytes(b"\n".join(keys))
    args = commands.arguments(
        f"{commands.COMPARATOR} -D mapreduce.map.output.key.field.separator=, -numReduceTasks 5 "
        f"-D 'mapreduce.partition.keycomparator.options={sort}' {commands.PARTITIONER} "
        f"-D 'mapreduce.partition.keypartitioner.options={partition}' -input keys -mapper cat"
    )
    cli("streaming", "-r", "local", "--task-memory=1M", *args, "-output", "local")
    run([*STOCK, *args, "-output", "stock"])
    assert commands.output(folder / "local") == commands.output(folder / "stock")


def test_what_needs_java_goes_to_stock_and_says_why(folder):
    args = ["-input", "in/users.csv", "-mapper", "head -2", "-reducer", "cat"]
    done = cli("streaming", *args, "-partitioner", f"{commands.LIB}.BinaryPartitioner")
    assert b"model: stock: its partitioner is org.apache" in done.stderr
    assert done.stdout == b"0,user 0\t\n1,user 1\t\n"


@pytest.mark.thorough
def test_formats_of_the_users_choosing_stay_on_the_engine(folder):
    formats = ["-inputformat", "KeyValueTextInputFormat", "-lazyOutput", "-numReduceTasks", 2]
    formats += ["-outputformat", "org.apache.hadoop.mapred.SequenceFileOutputFormat"]
    done = cli(
        "streaming",
        "-input",
        "in/users.csv",
        *formats,
        "-mapper",
        "tail -1",
        "-reducer",
        "tr , '\t'",
        "-output",
        "out",
    )
    assert b"model: group" in done.stderr and len(list(folder.glob("out/part-*"))) == 1
    assert run(["hadoop", "fs", "-text", "out/part-*"]).stdout == b"59\tuser 59\t\n"


@pytest.mark.parametrize(
    "command",
    [
        ["wordcount", "--lower", "in/text"],
        [
            "join",
            "--left",
            "in/users.csv",
            "--right",
            "in/visits.csv.gz",
            "--on",
            "1",
            "--how",
            "full",
        ],
    ],
    ids=lambda command: command[0],
)
@pytest.mark.thorough
def test_compare_takes_its_figures_from_hadoop(command, folder):
    found = json.loads(cli("compare", "--json", *command, "-r", "hadoop").stdout)
    assert (
        found["same"]
        and found["mrhash"]["records_shuffled"] <= 2 < found["stock"]["records_shuffled"]
    )
    assert (
        found["stock"]["map_seconds"] + found["stock"]["reduce_seconds"] < found["stock"]["seconds"]
    )


@pytest.mark.thorough
def test_compare_says_when_the_order_of_values_matters(folder):
    args = ["-input", "in/visits.csv.gz", "-mapper", "tr , '\t'", "-reducer", "awk '!seen[$1]++'"]
    done = cli("compare", "streaming", *args, status=1)
    assert b"depends on the order of each key's values" in done.stdout


@pytest.mark.parametrize(
    "codec", ["Snappy", *(pytest.param(c, marks=pytest.mark.thorough) for c in ("Lz4", "Default"))]
)
def test_what_hadoop_compressed_is_read(codec, folder):
    """Hadoop writes a line that is longer than its buffer as a block of several pieces."""
    text = (
        b"a\tb\n" * 99_999 + b"c\t%s\nd\te\n" % random.Random(0).randbytes(400_000).hex().encode()
    )
    (folder / "long").write_bytes(text)
    setting = "mapreduce.output.fileoutputformat.compress"
    flags = [f"-D{setting}=true", f"-D{setting}.codec=org.apache.hadoop.io.compress.{codec}Codec"]
    run(
        [*STOCK, *flags, "-input", "long", "-mapper", "cat", "-numReduceTasks", 0, "-output", "out"]
    )
    [part] = folder.glob("out/part-00000.*")
    assert b"".join(read_split(Split(str(part)))) == text


@pytest.mark.parametrize("reducers", [1, pytest.param(0, marks=pytest.mark.thorough)])
def test_a_script_imports_what_was_shipped_with_it(reducers, folder):
    (folder / "tools").mkdir()
    (folder / "tools/first.py").write_text("WORD = 'one'")
    (folder / "second.py").write_text("WORD = 'two'")
    script = "import sys, second, tools.first\nsys.stdin.read()\n"
    (folder / "main.py").write_text(f"{script}print(tools.first.WORD, second.WORD, sep='\\t')")
    flags = ["-files", "main.py,second.py,tools", "-mapper", "python3 main.py", "-input", "in/text"]
    for runner in ("hadoop", "local"):
        done = cli("streaming", "-r", runner, *flags, "-numReduceTasks", reducers)
        assert done.stdout == b"one\ttwo\n"
