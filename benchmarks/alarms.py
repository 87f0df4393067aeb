"""False alarms and detection delays of `monitor`, on simulated deployments.

python -m benchmarks.alarms [--deployments 500] [--write-docs]
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from scipy.special import ndtri

import fastmedeval as fme
from benchmarks.tables import markdown, write_section

PAGE = Path(__file__).parents[1] / "docs" / "monitoring.md"
REFERENCE_MONTHS, MONTHS, CHANGE_MONTH = 6, 12, 4
AUROC, PREVALENCE = 0.9, 0.05
# Name: rows a month, images a patient, months in a window.
DESIGNS = {
    "300 rows a month": (300, 1, 1),
    "2,000 rows a month": (2000, 1, 1),
    "2,000 rows, window of 3": (2000, 1, 3),
    "2,000 rows of 500 patients": (2000, 4, 1),
}
# Name: the AUROC after the change, and the shift of all scores in standard deviations.
CHANGES = {"AUROC 0.85": (0.85, 0), "AUROC 0.80": (0.8, 0), "Scores + 0.15 SD": (AUROC, 0.15)}


def first_alarm(design, change, seed):
    """The month of the first alarm, counted from 1; infinite if there is none."""
    per_month, images, window = design
    rng, n = np.random.default_rng(seed), per_month * (REFERENCE_MONTHS + MONTHS)
    month, patient = np.arange(n) // per_month - REFERENCE_MONTHS + 1, np.arange(n) // images
    y = (rng.random(n) < PREVALENCE)[patient]
    auroc, drift = np.where(month >= CHANGE_MONTH, np.reshape(change, (2, 1)), [[AUROC], [0]])
    noise = np.sqrt(0.7) * rng.standard_normal(n)[patient] + np.sqrt(0.3) * rng.standard_normal(n)
    result = fme.monitor(
        y,
        noise + np.sqrt(2) * ndtri(auroc) * y + drift,
        time=np.datetime64("2024-12") + month.astype("timedelta64[M]"),
        start="2025-01-01",
        window=window,
        threshold=ndtri(0.9),
        cluster=patient if images > 1 else None,
        n_jobs=1,
    )
    months = (alarm.end.month for alarm in result.alarms)
    return min((m for m in months if m >= CHANGE_MONTH or change == (AUROC, 0)), default=np.inf)


def summarise(pool, name, n_deployments):
    def months(change, count):
        return np.array(list(pool.map(partial(first_alarm, DESIGNS[name], change), range(count))))

    row = {
        "Design": name,
        "False alarm": f"{np.isfinite(months((AUROC, 0), n_deployments)).mean():.1%}",
    }
    for title, change in CHANGES.items():
        delays = months(change, n_deployments // 5) - CHANGE_MONTH + 1
        median = np.quantile(delays, 0.5, method="inverted_cdf")
        shown = f"{median:.0f}" if np.isfinite(median) else f"over {MONTHS - CHANGE_MONTH + 1}"
        row[title] = f"{shown} ({np.isfinite(delays).mean():.0%})"
    return row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--deployments", type=int, default=500)
    parser.add_argument("--write-docs", action="store_true")
    arguments = parser.parse_args()
    with ProcessPoolExecutor() as pool:
        table = markdown([summarise(pool, name, arguments.deployments) for name in DESIGNS])
    print(table)
    if arguments.write_docs:
        write_section(PAGE, "alarms", table)
