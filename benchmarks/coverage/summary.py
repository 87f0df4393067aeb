"""The cells' records as tables, held against the goals."""

import numpy as np

LARGE = 500
# Intervals that have no goal for their width; docs/coverage.md says why they are wide.
_WIDE = ("threshold", "dice", "hd95", "median_dice", "median_hd95")
_POWERED = ("auroc", "average_precision", "sensitivity", "specificity", "ppv", "harrell_c", "uno_c")


def _number(value, digits=2):
    return "" if np.isnan(value) else f"{value:.{digits}f}"


def _with_ratios(cells):
    return cells.assign(
        over_spread=cells["width"] / cells["spread"],
        over_conventional=cells["width"] / cells["conventional width"],
        power=cells["rejected"] / cells["conventional rejected"],
    )


def _sized(cells):
    """Real cohorts with at least 50 events, in which a width has a goal."""
    is_wide = cells["metric"].str.split(" at ").str[0].isin(_WIDE)
    return cells[cells["real"] & (cells["size"] >= 50) & (cells["kind"] != "difference") & ~is_wide]


def _powered(cells):
    """Where there is a difference to find."""
    return cells[(cells["design"] != "exchangeable") & (cells["conventional rejected"] > 0.2)]


def _goal(name, cells, column, limit, *, at_least=False):
    """A cell misses clearly if it does so by two Monte Carlo standard errors."""
    if column.startswith("over"):  # a standard deviation is uncertain, a ratio of widths hardly
        error = limit / np.sqrt(2 * cells["cohorts"]) * (column == "over_spread")
    elif column == "power":
        error = np.sqrt(limit * (1 - limit) / (cells["cohorts"] * cells["conventional rejected"]))
    else:
        error = np.sqrt(limit * (1 - limit) / cells["cohorts"])
    excess = (limit - cells[column]) if at_least else (cells[column] - limit)
    return {
        "Goal": f"{name} {'≥' if at_least else '≤'} {limit}",
        "Results": len(cells),
        "Median": _number(cells[column].median(), 3),
        "Worst": _number(cells[column].iloc[np.argmax(excess)], 3),
        "Miss": int(np.sum(excess > 0)),
        "Miss clearly": int(np.sum(excess > 2 * error)),
        "Held out, miss clearly": f"{np.sum((excess > 2 * error) & cells['held out'])} of "
        f"{cells['held out'].sum()}",
    }


def _goals(cells):
    is_regression = cells["study"] == "regression"
    bounded, errors = cells[cells["bounded"] & ~is_regression], cells[is_regression]
    tests, sized = cells[cells["kind"] != "estimate"], _sized(cells)
    compared = _powered(tests[tests["metric"].isin(_POWERED)])
    failing = tests[tests["population"].str.startswith("fails") & (tests["metric"] == "auroc")]
    return [
        _goal("Coverage of a bounded metric", bounded, "coverage", 0.92, at_least=True),
        _goal("The same", bounded, "coverage", 0.9, at_least=True),
        _goal("Coverage in regression", errors, "coverage", 0.9, at_least=True),
        _goal("Width / true spread, real data, 50 events or more", sized, "over_spread", 1.3),
        _goal(
            "Width / conventional, 500 events",
            sized[sized["size"] >= LARGE],
            "over_conventional",
            1.05,
        ),
        _goal(
            "Power / conventional, 100 events or more",
            compared[compared["size"] >= 100],
            "power",
            0.85,
            at_least=True,
        ),
        _goal("Size", tests[tests["design"] == "exchangeable"], "rejected", 0.06),
        _goal("False non-inferiority of the AUROC", failing, "too high", 0.07),
    ]


def _coverage(own):
    return {
        "Cells": len(own),
        "Mean coverage": _number(own["coverage"].mean()),
        "Lowest": _number(own["coverage"].min()),
        "Conventional lowest": _number(own["conventional coverage"].min()),
    }


def _estimates(cells):
    for (study, metric), own in cells[cells["kind"] == "estimate"].groupby(
        ["study", "metric"], sort=False
    ):
        real = own[own["real"] & (own["size"] >= 50)]["over_spread"]
        yield (
            {"Study": study, "Metric": f"`{metric}`"}
            | _coverage(own)
            | {"Mean width": _number(real.mean()), "Widest": _number(real.max())}
        )


def _tests(cells):
    shown = [*_POWERED, "f1", "brier", "mae", "rmse", "dice", "cpm", "map", "pq", "picai_score"]
    is_shown = cells["metric"].str.split(" at ").str[0].isin(shown)
    for (study, metric), own in cells[(cells["kind"] != "estimate") & is_shown].groupby(
        ["study", "metric"], sort=False
    ):
        powered, null = _powered(own), own[own["design"] == "exchangeable"]
        yield (
            {"Study": study, "Metric": f"`{metric}`"}
            | _coverage(own)
            | {
                "Mean size": _number(null["rejected"].mean(), 3),
                "Power": _number(powered["rejected"].mean()),
                "Conventional power": _number(powered["conventional rejected"].mean()),
            }
        )


def _shortfalls(cells):
    for _, own in cells[cells["coverage"] < 0.9].sort_values("coverage").iterrows():
        yield {
            "Result": f"`{own['metric']}`, {own['kind']}",
            "Population": own["population"] + f", {own['design']}" * (own["design"] != "plain"),
            "Size": own["size"],
            "Coverage": _number(own["coverage"]),
            "Conventional": _number(own["conventional coverage"]),
        }


def _spans(records, by, titles):
    def span(values):
        return f"{values.min():.2f} to {values.max():.2f}"

    for number, own in records.groupby(by):
        yield {by.title(): number} | {title: span(own[name]) for name, title in titles.items()}


def tables(cells, sites, readers, ranks):
    """Rows by the name of their section."""
    cells = _with_ratios(cells)
    of_sites = {
        "pooled": "Coverage of the mean",
        "new site": "Of a new site",
        "new site, conventional": "Conventional",
        "width": "Width / conventional",
    }
    return {
        "goals": _goals(cells),
        "tests": list(_tests(cells)),
        "estimates": list(_estimates(cells)),
        "shortfalls": list(_shortfalls(cells)),
        "sites": list(_spans(sites, "sites", of_sites)),
        "readers": list(_spans(readers, "readers", {"coverage": "Coverage", "size": "Size"})),
        "ranks": [
            {
                "Models": row.models,
                "Step": row.step,
                "Mean coverage": _number(row.mean),
                "Lowest": _number(row.lowest),
                "Ranks in an interval": _number(row.width, 1),
            }
            for row in ranks.itertuples()
        ],
    }
