import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.simulation import CASES, simulate
from mrhash.skew.policy import RunningTask, choose

LONG = [RunningTask("a", 100), RunningTask("b", 500), RunningTask("c", None)]


def test_it_takes_the_longest_or_the_next_if_that_cannot_stop():
    assert choose(LONG, idle=1, waiting=0, overhead=20).name == "b"
    assert choose([LONG[0], LONG[1]._replace(can_stop=False)], 1, 0, 20).name == "a"


@pytest.mark.parametrize(
    ("running", "idle", "waiting"),
    [
        (LONG, 0, 0),
        (LONG, 3, 1),
        ([RunningTask("a", 40)], 3, 0),
        ([RunningTask("a", 59, scan_seconds=10)], 3, 0),
        (LONG[2:], 3, 0),
    ],
    ids=["no idle slot", "a task waits", "twice the overhead", "a costly scan", "no estimate"],
)
def test_it_leaves_them_alone(running, idle, waiting):
    assert choose(running, idle, waiting, overhead=20) is None


def test_a_slot_that_is_free_later_gets_less():
    assert choose(LONG, idle=1, waiting=0, overhead=20).shares == pytest.approx(
        [0.38667, 0.38667, 0.22667], abs=1e-5
    )


@given(
    st.lists(st.floats(0.1, 1e5), min_size=1, max_size=9), st.integers(1, 999), st.floats(0.1, 99)
)
def test_the_shares_make_a_whole_and_none_is_less_than_its_cost(seconds, idle, overhead):
    if decision := choose(
        [RunningTask(n, left) for n, left in enumerate(seconds)], idle, 0, overhead
    ):
        assert sum(decision.shares) == pytest.approx(1, abs=1e-5)
        assert min(decision.shares) * max(seconds) >= overhead * 0.99


@pytest.mark.parametrize("slots", [40, 1000])
def test_in_a_simulation_it_gains_and_does_not_thrash(slots):
    for name, make in CASES.items():
        plain, split = (simulate(make(slots), slots, rebalances) for rebalances in (False, True))
        if name == "no skew":
            assert (split.seconds, split.splits) == (plain.seconds, 0)
        else:
            assert (
                plain.seconds / split.seconds > 2.5
                and split.slot_seconds < 1.4 * plain.slot_seconds
            )
            assert split.deepest <= 2 and split.splits < slots / 4
