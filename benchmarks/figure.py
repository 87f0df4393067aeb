"""Draw the README's figure from the demo's simulated cohort: `python -m benchmarks.figure`."""

from pathlib import Path

from matplotlib.figure import Figure

import fastmedeval as fme
from fastmedeval.simulate import screening_cohort

data = screening_cohort()
report = fme.evaluate(
    data["cancer"],
    {"old": data["old"], "new": data["new"]},
    metrics=["auroc", "average_precision"],
    cluster=data["patient"],
    by={"sex": data["sex"], "site": data["site"]},
    curves=["roc", "pr"],
)
figure = Figure(figsize=(11, 3.4), layout="constrained")
for kind, ax in zip(["roc", "pr", "forest"], figure.subplots(1, 3), strict=True):
    report.plot(kind, ax=ax)
figure.savefig(Path(__file__).parents[1] / "docs" / "images" / "demo.png", dpi=110)
