"""The report's two charts, as SVG. They hold only numbers and fixed words."""

import heapq
import math

from ..model.record import TaskRecord

WIDTH, MARGIN, AXIS_HEIGHT = 1000, 8, 20
TALLEST_LANE, TALLEST_TIMELINE, BARS_HEIGHT = 24, 480, 90
WIDEST_BAR = 60
LABEL_WIDTH = 34  # a task is named on its bar if there is this much room


def size(amount: float) -> str:
    """
    >>> size(999), size(1_250_000)
    ('999 B', '1.2 MB')
    """
    power = min(int(math.log10(max(amount, 1))) // 3, 4)
    return f"{amount / 1000**power:.{1 if power else 0}f} {('B', 'kB', 'MB', 'GB', 'TB')[power]}"


def kind_of(task: TaskRecord) -> str:
    if task.stopped:
        return "stopped"
    return "piece" if task.origin is not None else "mapper" if task.role == "mapper" else "reducer"


def timeline(tasks: list[TaskRecord], started: float) -> str:
    """Tasks that do not overlap share a lane, so the lanes are about the slots."""
    tasks = sorted(tasks, key=lambda task: task.started)
    started = min(started, tasks[0].started)  # a node's clock may be behind
    seconds = max(max(task.ended for task in tasks) - started, 1e-3)
    lanes = _lanes(tasks)
    lane_height = min(TALLEST_LANE, TALLEST_TIMELINE / (max(lanes) + 1))
    height = lane_height * (max(lanes) + 1)

    def x(moment: float) -> float:
        return MARGIN + (moment - started) / seconds * (WIDTH - 5 * MARGIN)

    parts = []
    for tick in _ticks(seconds):
        at = f"{x(started + tick):.1f}"
        parts.append(f'<line x1="{at}" x2="{at}" y2="{height + 4:.1f}"/>')
        parts.append(f'<text x="{at}" y="{height + 16:.1f}">{tick:g} s</text>')
    stops = {(t.role, t.number): (x(t.stopped), lane) for t, lane in zip(tasks, lanes) if t.stopped}
    for task, lane in zip(tasks, lanes):
        left, top = x(task.started), lane * lane_height
        width = max(x(task.stopped or task.ended) - left - 0.5, 0.5)
        if task.stopped:  # from then on it waits for its pieces' results, and takes them in
            rest = x(task.ended) - left - width, lane_height * 0.2
            parts.append(
                _bar("stopped", left + width, top + lane_height * 0.32, *rest, "its pieces run")
            )
        parts.append(
            _bar(kind_of(task), left, top, width, lane_height * 0.85, _about(task, started))
        )
        if width > LABEL_WIDTH and lane_height > 16:
            label = f'<text x="{left + 4:.1f}" y="{top + 15:.1f}" class="name">'
            parts.append(f"{label}{'m' if task.role == 'mapper' else 'r'}{task.number:d}</text>")
        if stop := stops.get((task.role, task.origin)):  # type: ignore[arg-type]
            y1, y2 = ((each + 0.42) * lane_height for each in (stop[1], lane))
            ends = f'x1="{stop[0]:.1f}" y1="{y1:.1f}" x2="{left:.1f}" y2="{y2:.1f}"'
            parts.append(f'<line class="link" {ends}/>')
    return _svg("When each task ran", height + AXIS_HEIGHT, parts)


def partitions(sizes: dict[int, int]) -> str:
    step, largest = min((WIDTH - 2 * MARGIN) / len(sizes), WIDEST_BAR), max(*sizes.values(), 1)
    parts = []
    for place, (number, amount) in enumerate(sorted(sizes.items())):
        height = max(amount / largest * BARS_HEIGHT, 1)
        width = max(step * 0.85, 1.5 if amount == largest else step)  # or the largest could be lost
        about = f"partition {number:d}: {size(amount)}"
        parts.append(
            _bar(
                "reducer",
                MARGIN + place * step,
                BARS_HEIGHT - height,
                width - (step > 8),
                height,
                about,
            )
        )
    return _svg("The size of each partition", BARS_HEIGHT, parts)


def _about(task: TaskRecord, started: float) -> str:
    role = "mapper" if task.role == "mapper" else "reducer"
    about = f"{role} {task.number:d}: {task.started - started:.2f} to {task.ended - started:.2f} s"
    about += f", read {size(task.bytes_in)}" + f", packed {size(task.bytes_out)}" * bool(
        task.bytes_out
    )
    about += f", a piece of {role} {task.origin:d}" if task.origin is not None else ""
    return about + (f", split at {task.stopped - started:.2f} s" if task.stopped else "")


def _lanes(tasks: list[TaskRecord]) -> list[int]:
    busy: list[tuple[float, int]] = []
    free: list[int] = []
    lanes = []
    for task in tasks:
        while busy and busy[0][0] <= task.started:
            heapq.heappush(free, heapq.heappop(busy)[1])
        lanes.append(heapq.heappop(free) if free else len(busy))
        heapq.heappush(busy, (task.ended, lanes[-1]))
    return lanes


def _ticks(seconds: float) -> list[float]:
    unit = 10.0 ** math.floor(math.log10(seconds / 2))
    step = next(unit * factor for factor in (0.5, 1, 2, 5) if seconds / unit / factor <= 8)
    return [round(step * number, 6) for number in range(int(seconds / step) + 1)]


def _bar(kind: str, x: float, y: float, width: float, height: float, about: str) -> str:
    place = f'x="{x:.2f}" y="{y:.2f}" width="{width:.2f}" height="{height:.2f}"'
    return f'<rect class="{kind}" {place}><title>{about}</title></rect>'


def _svg(label: str, height: float, parts: list[str]) -> str:
    opening = f'<svg viewBox="0 0 {WIDTH} {height:.0f}" role="img" aria-label="{label}">'
    return "".join([opening, *parts, "</svg>"])
