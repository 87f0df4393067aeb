"""A simulated screening cohort, for the demo and for examples."""

import numpy as np

from fastmedeval.arrays import Array


def screening_cohort(n_images: int = 1_000_000, seed: int = 0) -> dict[str, Array]:
    """Simulated images, about four a patient and 1% of them positive, with two models' scores.

    A patient's images share a risk and a difficulty, so they are not independent. The
    columns are `patient`, `sex`, `age`, `site`, `cancer`, `old` and `new`; both models
    give calibrated probabilities.
    """
    rng = np.random.default_rng(seed)
    n_patients = max(n_images // 4, 1)
    patient = np.sort(
        np.append(np.arange(n_patients), rng.integers(0, n_patients, n_images - n_patients))
    )
    prevalence = 0.01
    cancer = (rng.random(n_patients) < 2 * prevalence)[patient] & (rng.random(n_images) < 0.5)
    shared = 0.6 * rng.standard_normal(n_patients)[patient] + 0.6 * rng.standard_normal(n_images)

    def probabilities(separation: float) -> Array:
        noise = shared + np.sqrt(1 - 2 * 0.6**2) * rng.standard_normal(n_images)
        log_ratio = separation * (noise + separation * (cancer - 0.5))
        return np.asarray(1 / (1 + (1 - prevalence) / prevalence * np.exp(-log_ratio)), np.float32)

    return {
        "patient": patient,
        "sex": rng.choice(np.array(["F", "M"]), n_patients)[patient],
        "age": rng.integers(40, 80, n_patients)[patient],
        "site": rng.choice(np.array(["A", "B", "C", "D"]), n_patients)[patient],
        "cancer": cancer,
        "old": probabilities(1.6),
        "new": probabilities(1.8),
    }


def double_reading(n_exams: int = 100_000, seed: int = 0) -> dict[str, Array]:
    """Give `screening_cohort`'s rows as exams that two simulated radiologists have read.

    `first` and `second` are their calls. `arbiter` is a third's where they disagree, and NaN
    elsewhere. They tend to miss what the model `old` misses.
    """
    exams, rng = screening_cohort(n_exams, seed), np.random.default_rng([seed, 1])
    seen = np.log(exams["old"] / (1 - exams["old"])) + exams["cancer"]
    first, second, third = seen + rng.standard_normal((3, n_exams)) > -2.2
    return exams | {
        "first": first,
        "second": second,
        "arbiter": np.where(first != second, third, np.nan),
    }


def follow_up(n_exams: int = 100_000, seed: int = 0) -> dict[str, Array]:
    """Simulate screening exams, two a patient, that are followed for up to eight years.

    `event` is 1 for a cancer, 2 for a death without one and 0 if `years` is censored. `new_1`,
    `new_3` and `new_5` are the true risks of cancer by those years; `old_5` is a weaker model's.
    """
    rng, patient = np.random.default_rng(seed), np.arange(n_exams) // 2
    n_patients, deaths = patient[-1] + 1, 0.01

    def of_patients(values: Array) -> Array:
        return np.asarray(values[patient])

    def risk(cancers: Array, years: float) -> Array:
        return np.asarray(cancers / (cancers + deaths) * -np.expm1(-(cancers + deaths) * years))

    known = of_patients(rng.normal(0, 0.7, n_patients))
    cancers = 0.008 * np.exp(known + rng.normal(0, 0.6, n_exams))
    times = np.array(
        [
            of_patients(rng.uniform(0, 8, n_patients)),
            of_patients(rng.exponential(size=n_patients)) / cancers,
            of_patients(rng.exponential(size=n_patients)) / deaths,
        ]
    )
    return {
        "patient": patient,
        "site": of_patients(rng.choice(np.array(["A", "B"]), n_patients)),
        "years": times.min(axis=0),
        "event": times.argmin(axis=0),
        **{f"new_{years}": risk(cancers, years) for years in (1, 3, 5)},
        "old_5": risk(0.0095 * np.exp(known), 5),
    }
