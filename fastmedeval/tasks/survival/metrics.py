"""The metrics of censored outcomes."""

import math
from dataclasses import replace

from fastmedeval.engine.metric import Metric, Registry
from fastmedeval.inference.limits import UNBOUNDED
from fastmedeval.tasks.binary import rates
from fastmedeval.tasks.binary.selection import REGISTRY as BINARY
from fastmedeval.tasks.survival.concordance import HARRELL, UNO, ConcordanceScorer
from fastmedeval.tasks.survival.slope import SlopeScorer
from fastmedeval.tasks.survival.weighted import (
    NOT_FOLLOWED,
    IntegratedScorer,
    ObservedExpectedScorer,
    weighted,
)

_HARRELL = Metric(
    "harrell_c",
    "Harrell's C",
    ConcordanceScorer,
    HARRELL,
    "Of the pairs of a case and a row that outlasted it or had a competing event, the share in "
    "which the case has the higher risk; ties in risk count half",
    "R's survival",
    undefined="no case can be compared with another row",
)
_SOURCE = "R's riskRegression"
REGISTRY: Registry = Registry(
    "Survival",
    _HARRELL,
    replace(
        _HARRELL,
        name="uno_c",
        title="Uno's C",
        compute=UNO,
        definition="The same, with each pair weighted by one over its chance to be uncensored",
    ),
    weighted(
        BINARY.metrics["auroc"],
        definition="The AUROC of the cases by the horizon against the controls",
        source=_SOURCE,
    ),
    weighted(
        BINARY.metrics["prevalence"],
        name="observed_risk",
        title="Observed risk",
        definition="The cumulative incidence by the horizon: Kaplan-Meier's, or with competing "
        "events Aalen-Johansen's",
        source="R's survival",
    ),
    weighted(BINARY.metrics["brier"], source=_SOURCE),
    weighted(
        BINARY.metrics["scaled_brier"],
        definition="1 - Brier / (observed risk x (1 - observed risk)), also called IPA",
        source=_SOURCE,
    ),
    Metric(
        "integrated_brier",
        "Integrated Brier score",
        IntegratedScorer,
        None,
        "The Brier score's mean from the first horizon to the last, by the trapezoid rule",
        "scikit-survival",
        better="lower",
        undefined=NOT_FOLLOWED,
        needs_probabilities=True,
    ),
    Metric(
        "observed_expected",
        "Observed / expected",
        ObservedExpectedScorer,
        None,
        "The observed risk / the mean predicted risk of all rows; ideally 1",
        "McLernon et al. 2023",
        better="neither",
        bounds=(0, math.inf),
        undefined=f"{NOT_FOLLOWED}, or no event is observed or expected",
        needs_probabilities=True,
    ),
    Metric(
        "calibration_slope",
        "Calibration slope",
        SlopeScorer,
        None,
        "The coefficient of log(-log(1 - p)) in Cox's regression up to the horizon, with Efron's "
        "rule for ties; with competing events, in Fine and Gray's. Ideally 1",
        "McLernon et al. 2023",
        better="neither",
        bounds=UNBOUNDED,
        methods=("wald",),
        undefined="too few events or distinct risks allow a regression",
        needs_probabilities=True,
    ),
    borrowed=(
        weighted(metric)
        for metric in rates.METRICS
        if not metric.is_count and metric.name != "prevalence"
    ),
)
