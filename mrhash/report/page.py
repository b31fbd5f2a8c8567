"""A run as one HTML page, with no script and nothing to fetch."""

import os
import statistics
from collections.abc import Iterable
from html import escape
from pathlib import Path

from ..errors import FileError
from ..model.record import FIGURES, Run, StepRecord
from . import charts

OPENING = '<!doctype html>\n<html lang="en"><meta name="generator" content="mrhash">\n'
POLICY = "default-src 'none'; style-src 'unsafe-inline'"
OPEN_STEPS = 3  # an iterative job has many, so the later ones start folded
STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1d2430; max-width: 62rem; margin: 2rem auto;
  padding: 0 1rem }
h1 { font: 600 1.15rem ui-monospace, monospace; overflow-wrap: anywhere }
h2, summary { font-size: 1.1rem; font-weight: 600; margin: 1.4rem 0 .3rem }
h3 { font-size: .95rem; margin: 1rem 0 .2rem }
p { margin: .3rem 0 } .note { color: #566174 } .bad { color: #b3261e; font-weight: 600 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; margin: .4rem 0 }
th, td { padding: .15rem .9rem .15rem 0; text-align: right; border-bottom: 1px solid #dde2ea }
th:first-child, td:first-child { text-align: left }
pre { background: #f3f5f8; padding: .6rem; white-space: pre-wrap; overflow-wrap: anywhere }
svg { width: 100%; display: block } svg text { font-size: 12px; fill: #566174 }
svg line { stroke: #dde2ea } svg .link { stroke: #1d2430; stroke-dasharray: 3 2 }
svg .name { fill: #fff; pointer-events: none } rect:hover { opacity: .6 }
.mapper { fill: #3b6fc4; color: #3b6fc4 } .reducer { fill: #1f9d75; color: #1f9d75 }
.stopped { fill: #c2410c; color: #c2410c } .piece { fill: #e9a23b; color: #e9a23b }
"""
KINDS = {
    "mapper": "mapper",
    "reducer": "reducer",
    "stopped": "straggler, until it was split",
    "piece": "piece of a remainder",
}


def check_destination(path: str) -> None:
    """Before the job runs. Only an earlier report may be replaced."""
    if os.path.lexists(path):
        is_report = os.path.isfile(path) and _starts_with(path, OPENING.encode())
        if not is_report:
            raise FileError(f"{path} exists and is not an mrhash report: name another for --report")
    if not os.access(os.path.dirname(os.path.abspath(path)), os.W_OK):
        raise FileError(f"cannot write the report {path}: its folder is missing or read-only")


def _starts_with(path: str, opening: bytes) -> bool:
    with open(path, "rb") as file:
        return file.read(len(opening)) == opening


def write(path: str, run: Run, comparison: str = "") -> None:
    """`comparison` is HTML from `comparison_section`."""
    ending = '<span class="bad">Failed</span> after' if run.has_failed else "Finished in"
    parts = [
        '<meta charset="utf-8"><meta name="viewport" content="width=device-width">',
        f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">',
        f"<title>{escape(run.title)}</title><style>{STYLE}</style>",
        f"<h1>{escape(run.title)}</h1><p>{ending} {run.seconds:,.1f} s.</p>",
        comparison,
        *(_step(number, step) for number, step in enumerate(run.steps, 1)),
    ]
    Path(path).write_bytes((OPENING + "\n".join(parts)).encode(errors="backslashreplace"))


def comparison_section(
    rows: list[list[str]], is_same: bool, verdict: list[str], differences: list[str]
) -> str:
    sentences = (f'<p class="{"" if is_same else "bad"}">{escape(line)}</p>' for line in verdict)
    shown = f"<pre>{escape(chr(10).join(differences))}</pre>" if differences else ""
    return f"<h2>Against stock</h2>{_table(rows)}{''.join(sentences)}{shown}"


def _table(rows: list[list[str]]) -> str:
    def row(cells: Iterable[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    return f"<table>{row(rows[0], 'th')}{''.join(row(cells, 'td') for cells in rows[1:])}</table>"


def figure(amount: float | None) -> str:
    return (
        "-" if amount is None else f"{amount:,.2f}" if isinstance(amount, float) else f"{amount:,}"
    )


def _step(number: int, step: StepRecord) -> str:
    known = {label: getattr(step, name) for name, label in FIGURES.items()}
    figures = [
        f"{label}: {figure(amount)}" for label, amount in known.items() if amount is not None
    ]
    parts = [
        f"<details{' open' * (number <= OPEN_STEPS)}>",
        f"<summary>Step {number}. {escape(step.model)}</summary>",
        f'<p class="note">{" &middot; ".join(figures)}</p>',
    ]
    if not step.tasks:
        reason = (
            "Only tasks on the hash engine report their times, and on a cluster through its logs."
        )
        return "\n".join([*parts, f'<p class="note">No timeline. {reason}</p></details>'])
    kinds = set(map(charts.kind_of, step.tasks))
    legend = " ".join(f'<span class="{k}">&#9632;</span> {KINDS[k]}' for k in KINDS if k in kinds)
    parts += [f"<h3>{len(step.tasks):,} tasks</h3>", f'<p class="note">{legend}</p>']
    parts.append(charts.timeline(step.tasks, step.started))
    sizes = {t.number: t.bytes_in for t in step.tasks if t.role == "reducer" and t.origin is None}
    if sizes:
        spread = (min(sizes.values()), statistics.median(sizes.values()), max(sizes.values()))
        summary = "smallest {}, median {}, largest {}".format(*map(charts.size, spread))
        parts += [f"<h3>{len(sizes):,} partition{'s' * (len(sizes) > 1)}</h3>"]
        parts += [f'<p class="note">{summary}</p>', charts.partitions(sizes)]
    return "\n".join([*parts, "</details>"])
