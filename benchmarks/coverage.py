"""How often the 95% intervals hold the true value, on simulated cohorts.

python -m benchmarks.coverage [--cohorts 2000] [--write-docs]
"""

import argparse
import itertools
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

import fastmedeval as fme
from benchmarks.tables import markdown, write_section

PAGE = Path(__file__).parents[1] / "docs" / "coverage.md"
METRICS = {
    "auroc": "AUROC",
    "average_precision": "AP",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "PPV",
}
DESIGNS = ("independent", "ties", "patients", "weights", "patients and weights", "rare", "balanced")
THRESHOLD = ndtri(0.9)
RATINGS = np.array([-0.5, 0.5, THRESHOLD, 2.2])
WITHIN_PATIENT, BETWEEN_MODELS, WEAKER = 0.7, 0.8, 0.8
Z = ndtri(0.975)


class Cell(NamedTuple):
    design: str
    events: int
    auroc: float
    spread: float

    @property
    def prevalence(self):
        return {"rare": 0.01, "balanced": 0.5}.get(self.design, 0.1)

    @property
    def shifts(self):
        shift = ndtri(self.auroc) * np.hypot(1, self.spread)
        return {"new": shift, "old": WEAKER * shift}


CELLS = [
    Cell(*c) for c in itertools.product(DESIGNS, (15, 30, 100, 500), (0.7, 0.85, 0.97), (0.5, 1, 2))
]


def truth(cell, shift):
    """Exact under ties; otherwise on a grid fine enough for six digits."""
    cuts = RATINGS if cell.design == "ties" else np.linspace(-12, 20, 200_001)
    cuts = np.concatenate([[np.inf], cuts[::-1], [-np.inf]])
    tpr, fpr = ndtr((shift - cuts) / cell.spread), ndtr(-cuts)

    def precision(tpr, fpr):
        return cell.prevalence * tpr / (cell.prevalence * tpr + (1 - cell.prevalence) * fpr)

    sensitivity = ndtr((shift - THRESHOLD) / cell.spread)
    return {
        "auroc": np.trapezoid(tpr, fpr),
        "average_precision": np.sum(np.diff(tpr) * precision(tpr[1:], fpr[1:])),
        "sensitivity": sensitivity,
        "specificity": 0.9,
        "ppv": precision(sensitivity, 0.1),
    }


def simulate(cell, rng):
    n = round(cell.events / cell.prevalence)
    clustered = "patients" in cell.design
    patient = np.repeat(np.arange(n), rng.integers(1, 5, n))[:n] if clustered else np.arange(n)
    y = (rng.random(n) < cell.prevalence)[patient]

    def noise():
        shared, own = rng.standard_normal(n)[patient], rng.standard_normal(n)
        return np.sqrt(WITHIN_PATIENT) * shared + np.sqrt(1 - WITHIN_PATIENT) * own

    common, scores = noise(), {}
    for model, shift in cell.shifts.items():
        z = np.sqrt(BETWEEN_MODELS) * common + np.sqrt(1 - BETWEEN_MODELS) * noise()
        score = np.where(y, shift + cell.spread * z, z)
        rated = np.append(-9, RATINGS)[np.searchsorted(RATINGS, score)]
        scores[model] = rated if cell.design == "ties" else score
    weights = rng.lognormal(0, 0.7, n)[patient] if "weights" in cell.design else None
    return y, scores, {"cluster": patient if clustered else None, "sample_weight": weights}


def cover(cell, n_cohorts, seed):
    """Per interval, the share that holds the truth. An undefined estimate is left out."""
    warnings.simplefilter("ignore", fme.UndefinedMetricWarning)
    rng = np.random.default_rng([seed, CELLS.index(cell)])
    true = {model: truth(cell, shift) for model, shift in cell.shifts.items()}
    rows = []
    for cohort in range(n_cohorts):
        y, scores, design = simulate(cell, rng)
        options = {"threshold": THRESHOLD, "baseline": "old", "n_resamples": 512, "n_jobs": 1}
        report = fme.evaluate(y, scores, metrics=list(METRICS), seed=cohort, **options, **design)
        row = {}
        for metric, title in METRICS.items():
            results = report.get(metric, model="new"), report.difference(metric)
            targets = true["new"][metric], true["new"][metric] - true["old"][metric]
            for name, e, target in zip(
                (title, f"{title} difference"), results, targets, strict=True
            ):
                if np.isnan(e.value):
                    continue
                row[name] = float(e.low <= target <= e.high)
                if metric == "auroc":
                    row[f"{name}, DeLong"] = float(abs(e.value - target) <= Z * e.standard_error)
                    row[f"{name}, width"] = e.high - e.low
                    row[f"{name}, DeLong width"] = 2 * Z * e.standard_error
                if e.replicates is not None:
                    low, high = np.nanquantile(e.replicates, [0.025, 0.975])
                    row[f"{name}, percentile"] = float(low <= target <= high)
        rows.append(row)
    return cell._asdict() | pd.DataFrame(rows).mean().to_dict()


def tables(cells):
    def span(values, digits=3):
        return f"{values.min():.{digits}f} to {values.max():.{digits}f}"

    def rivals(name, own):
        width = own[f"{name}, width"] / own[f"{name}, DeLong width"]
        shares = {
            "Automatic": name,
            "DeLong": f"{name}, DeLong",
            "Percentile": f"{name}, percentile",
        }
        return {title: span(own[c]) for title, c in shares.items()} | {
            "Width / DeLong's": span(width, 2)
        }

    def lowest(names, own):
        return {name.replace(" difference", ""): f"{own[name].min():.3f}" for name in names}

    singles = [*list(METRICS.values())[1:], "AP, percentile"]
    gaps = [
        name.replace(",", " difference,") if "," in name else f"{name} difference"
        for name in singles
    ]
    columns = {
        "auroc": partial(rivals, "AUROC"),
        "auroc-difference": partial(rivals, "AUROC difference"),
        "others": partial(lowest, singles),
        "other-differences": partial(lowest, gaps),
    }
    groups = cells.groupby(["design", "events"], sort=False)
    return {
        section: markdown([{"Design": d, "Events": e} | summarise(own) for (d, e), own in groups])
        for section, summarise in columns.items()
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--csv", type=Path, help="also write every cell here")
    parser.add_argument("--write-docs", action="store_true")
    arguments = parser.parse_args()
    with ProcessPoolExecutor() as pool:
        job = partial(cover, n_cohorts=arguments.cohorts, seed=arguments.seed)
        results = pd.DataFrame(pool.map(job, CELLS))
    if arguments.csv:
        results.to_csv(arguments.csv, index=False)
    for section, table in tables(results).items():
        print(f"\n{section}\n{table}")
        if arguments.write_docs:
            write_section(PAGE, section, table)
