import pytest

from mrhash.commands import outputs


def compared(tmp_path, first, second):
    (tmp_path / "a").write_bytes(first)
    (tmp_path / "b").write_bytes(second)
    return outputs.compare(tmp_path / "a", tmp_path / "b")


@pytest.mark.parametrize(
    ("first", "second", "kind"),
    [
        (b"", b"", "identical"),
        (b"a\n\0\xff\n", b"\0\xff\na\n", "reordered"),
        (
            b"a\t0.3\nb\t[1e-07, 2]\n",
            b"b\t[1.0000000000001e-07, 2]\na\t0.30000000000000004\n",
            "close",
        ),
        (b"9.99999999999999\tx\n2.5\tx\n", b"2.50000000000001\tx\n10.0\tx\n", "close"),
        (b"a\t0.3\n", b"a\t0.30000001\n", "different"),
        (b"a\t10000000000000001\n", b"a\t10000000000000000\n", "different"),
        (b"1.10\tx\n", b"1.1\tx\n", "different"),
        (b"a\t1.0\n", b"a\t1\n", "different"),
        (b"a\na\n", b"a\n", "different"),
        (b"a\t\n", b"a\n", "different"),
    ],
)
def test_kinds_of_agreement(tmp_path, first, second, kind):
    assert compared(tmp_path, first, second).kind == kind


def test_differences_are_counted_and_the_first_are_kept(tmp_path):
    many = b"".join(b"%03d\n" % number for number in range(100))
    outcome = compared(tmp_path, many + b"same\n", b"same\n\x1b[2J\n")
    assert outcome.only_counts == [100, 1]
    assert outcome.only_first == [["000", "001", "002", "003", "004"], ["\\x1b[2J"]]
