"""Keep out of every saved form the curves from which single rows could be read."""

from collections.abc import Iterable, Sequence

from fastmedeval.report.lookup import Results
from fastmedeval.results.rows import Curve, PlotData

FEWEST_ROWS_OF_A_CURVE = 50  # five in each tenth of the scores
_OF_MANY_MARKS = ("froc", "box_pr")  # their rows are cases, whose marks they pool


def savable[Line: Curve | PlotData](report: Results, lines: Iterable[Line]) -> list[Line]:
    """Give the lines that are of so many rows that no row's score shows."""
    known_rows = {count.label: count.rows for count in report.label_counts}
    return [
        line
        for line in lines
        if known_rows.get(line.label, report.samples[0].rows) >= FEWEST_ROWS_OF_A_CURVE
        or line.name in _OF_MANY_MARKS
    ]


def saved_notes(report: Results, lines: Sequence[Curve | PlotData]) -> list[str]:
    """Give the notes of a saved form, which say if it lacks some of these lines."""
    lacking = (
        f"Curves of fewer than {FEWEST_ROWS_OF_A_CURVE} rows are left out, "
        "because single rows could be read off them."
    )
    return [*report.notes, *[lacking] * (len(savable(report, lines)) < len(lines))]
