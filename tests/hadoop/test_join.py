import re
import sys

import pytest

from tests.helpers import cli, run
from tests.streaming_jobs.test_pagerank import EDGES, as_text, assert_ranks
from tests.tables import as_csv, from_csv, made_up, sql_join

LEFT, RIGHT = made_up(300, 200, "l", 1), made_up(900, 300, "r", 2)


@pytest.mark.parametrize(
    ("how", "strategy"),
    [
        pytest.param("full", "shuffle", marks=pytest.mark.yarn),
        pytest.param("anti", "broadcast", marks=pytest.mark.hadoop),
    ],
)
def test_a_join_is_exact_to_the_byte(hadoop, how, strategy):
    folder = hadoop.put(
        left_csv=as_csv(LEFT, lineterminator="\r\n"), right_csv=as_csv(RIGHT, delimiter=";")
    )
    args = [
        "--left",
        f"{folder}/left.csv",
        "--right",
        f"{folder}/right*",
        "--on",
        "id",
        "--how",
        how,
    ]
    done = cli("join", "-r", "hadoop", *args, "--strategy", strategy, "--reducers", 2)
    assert sorted(from_csv(done.stdout)[1:]) == sql_join(LEFT[1:], RIGHT[1:], [0], [0], how)


@pytest.mark.hadoop
@pytest.mark.parametrize(
    ("notes", "is_cut"), [(["a,b", "c"], True), (["a\n1,b,c,d\n" * 20], False)]
)
@pytest.mark.thorough
def test_splits_may_fall_anywhere(notes, is_cut, tmp_path):
    left, right = (
        [[*row[:3], notes[0]] for row in made_up(n, 50, "t", n, ["x"])] for n in (60, 80)
    )
    (tmp_path / "é left").write_bytes(b"A title\n" + as_csv(left))
    (tmp_path / "right").write_bytes(as_csv(right))
    args = [
        "--left",
        "é left",
        "--right",
        "right",
        "--on",
        "id",
        "--strategy",
        "shuffle",
        "--sorted",
    ]
    block = (tmp_path / "right").stat().st_size // 2
    args += ["-D", f"fs.local.block.size={block}", "-D", "mapred.min.split.size=1"]
    done = cli("join", "-r", "hadoop", *args, cwd=tmp_path)
    assert (int(re.search(rb"Shuffled Maps =(\d+)", done.stderr)[1]) > 2) == is_cut
    assert from_csv(done.stdout)[1:] == sql_join(left[1:], right[1:], [0], [0], "inner")
    assert (b"again with its files whole" not in done.stderr) == is_cut


@pytest.mark.parametrize(
    "_cluster",
    [
        pytest.param("local-runner", marks=pytest.mark.hadoop),
        pytest.param("yarn", marks=[pytest.mark.yarn, pytest.mark.thorough]),
    ],
)
def test_the_executables_with_a_stock_joins_flags_left_in(hadoop, _cluster):
    left, right = (made_up(n, 90, "t", n, ["x", "y"])[1:] for n in (100, 300))
    folder = hadoop.put(people_csv=as_csv(left), visits_csv=as_csv(right))
    flags = ["-D", "stream.num.map.output.key.fields=2", "-D", "mapreduce.job.reduces=2"]
    flags += ["-D", "mapreduce.partition.keypartitioner.options=-k1,1"]
    flags += ["-partitioner", "org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner"]
    for setting in ("LEFT_FILE=people", "LEFT_FIELDS=4", "RIGHT_FIELDS=4"):
        flags += ["-cmdenv", f"JOIN_{setting}"]
    for role in ("mapper", "reducer"):
        flags += [f"-{role}", f"{sys.executable} -m streaming_jobs.join_{role}"]
    run(["mapred", "streaming", *flags, "-input", folder, "-output", f"{hadoop.root}/out"])
    found = b"".join(hadoop.parts(f"{hadoop.root}/out")).replace(b"\t\n", b"\n")  # Hadoop's own tab
    assert sorted(from_csv(found)) == sql_join(left, right, [0], [0], "inner")


@pytest.mark.hadoop
def test_pagerank(hadoop):
    args = ["--damping", 0.001, "--partitions", 2, hadoop.put(edges=as_text(EDGES))]
    done = cli("pagerank", "-r", "hadoop", "--iterations", 2, *args)
    assert_ranks(done.stdout, EDGES, damping=0.001, within=1e-8)
