"""Writing a run as one HTML page, with no script and nothing to fetch."""

import os
import statistics
from pathlib import Path

lazy import jinja2
lazy from markupsafe import Markup

from ..errors import FileError
from ..model.record import FIGURES, RunRecord
from . import charts

OPENING = '<!doctype html>\n<html lang="en"><meta name="generator" content="mrhash">\n'


def check_destination(path: str) -> None:
    """Refuse, before the job runs, a path that cannot be written or holds another kind of file."""
    if os.path.lexists(path):
        is_report = os.path.isfile(path) and _starts_with(path, OPENING.encode())
        if not is_report:
            raise FileError(f"{path} exists and is not an mrhash report: name another for --report")
    if not os.access(os.path.dirname(os.path.abspath(path)), os.W_OK):
        raise FileError(f"cannot write the report {path}: its folder is missing or read-only")


def _starts_with(path: str, opening: bytes) -> bool:
    with open(path, "rb") as file:
        return file.read(len(opening)) == opening


def write(path: str, run: RunRecord, comparison: str = "") -> None:
    """Write the report of a run. `comparison` comes from `comparison_section`."""
    html = _render("page.html", run=run, comparison=comparison, labels=FIGURES)
    Path(path).write_text(OPENING + str(html), encoding="utf-8", errors="backslashreplace")


def comparison_section(
    rows: list[list[str]], is_same: bool, verdict: list[str], differences: list[str]
) -> str:
    """Return the HTML that compares a run with stock's. The first row has the table's headings."""
    return _render(
        "comparison.html", rows=rows, is_same=is_same, verdict=verdict, differences=differences
    )


def figure(amount: float | None) -> str:
    """Return a number as it is shown to people, or a dash if it is not known."""
    if amount is None:
        return "-"
    return f"{amount:,.2f}" if isinstance(amount, float) else f"{amount:,}"


def _render(template: str, **values: object) -> Markup:
    """Fill in a file from templates/. Every value is escaped, unless this function made it."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("mrhash.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        figure=figure,
        kind=charts.kind_of,
        median=statistics.median,
        partition_sizes=charts.partition_sizes,
        size=charts.size,
        timeline=charts.Timeline,
    )
    return Markup(environment.get_template(template).render(values))
