"""A straggler's decision, with made-up answers from YARN. tests/hadoop has the real ones."""

import io

import pytest

from mrhash.engine.ports import RecordPort
from mrhash.skew import job_state, on_yarn
from mrhash.skew.policy import RunningTask


@pytest.mark.parametrize(
    ("state", "seconds", "speculative", "pieces"),
    [
        ("SUCCEEDED", 9, "false", 6),
        ("SUCCEEDED", 9, "true", 5),
        ("RUNNING", 9, "false", 0),
        ("RUNNING", 30, "false", 3),
    ],
)
def test_room_is_left_for_a_second_attempt_and_for_a_task_that_has_proved_long(
    state, seconds, speculative, pieces, monkeypatch
):
    own = {"id": "task_1_1_m_0", "state": "RUNNING", "progress": 100, "type": "MAP"}
    other = {**own, "id": "task_1_1_m_1", "state": state, "elapsedTime": seconds * 1000}
    answer = {
        "clusterMetrics": {"availableMB": 8000, "appsPending": 0, "containersPending": 0},
        "tasks": {"task": [own, other]},
    }
    monkeypatch.setattr(job_state, "ask", lambda *_: answer)
    monkeypatch.setenv("mapreduce_task_attempt_id", "attempt_1_1_m_0_0")
    monkeypatch.setenv("mapreduce_map_speculative", speculative)
    runner = on_yarn.YarnPieceRunner(
        "mapper", 1 << 40, io.BytesIO(), RecordPort(io.BytesIO(), io.BytesIO())
    )
    assert len(runner.offer(RunningTask(None, 3000)) or []) == pieces
