"""Tables of patients to draw cohorts from. The truth is the value of the whole table."""

import functools
import itertools
import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtri, softmax

from fastmedeval.simulate import double_reading

SIMULATED_PATIENTS = 100_000
WITHIN_PATIENT, BETWEEN_MODELS, WEAKER = 0.7, 0.8, 0.85


def reference(name):
    return Path(os.environ["FASTMEDEVAL_REFERENCE_DATA"]) / name


class Population:
    """Columns of equal length, of which `patient` says which rows are drawn together."""

    def __init__(self, **columns):
        codes = pd.factorize(np.asarray(columns["patient"]))[0]
        order = np.argsort(codes, kind="stable")
        self.columns = {name: np.asarray(own)[order] for name, own in columns.items()}
        self.columns["patient"] = codes[order]
        self.sizes = np.bincount(codes)
        self.starts = np.cumsum(self.sizes) - self.sizes

    def take(self, patients):
        """A patient who is drawn twice is two patients."""
        sizes = self.sizes[patients]
        offsets = np.repeat(self.starts[patients] - (np.cumsum(sizes) - sizes), sizes)
        rows = np.arange(sizes.sum()) + offsets
        cohort = {name: own[rows] for name, own in self.columns.items()}
        return cohort | {"patient": np.repeat(np.arange(len(patients)), sizes)}

    def draw(self, rng, n_patients):
        return self.take(rng.integers(0, len(self.sizes), n_patients))

    @functools.cached_property
    def has_event(self):
        return np.add.reduceat(self.columns["y"], self.starts) > 0

    def draw_events(self, rng, events):
        """So many patients that `events` of them are expected to have a positive row."""
        return self.draw(rng, round(events / self.has_event.mean()))

    def draw_case_control(self, rng, events):
        """Exactly so many cases, three controls for each, and weights that restore the rest."""
        share, n_controls = self.has_event.mean(), 3 * events
        cases, controls = np.flatnonzero(self.has_event), np.flatnonzero(~self.has_event)
        cohort = self.take(np.append(rng.choice(cases, events), rng.choice(controls, n_controls)))
        is_case = cohort["patient"] < events
        return cohort | {"stratum": is_case, "weight": np.where(is_case, 1, (1 / share - 1) / 3)}

    def exchangeable(self):
        """Each patient as is and with the models swapped, in group 1 once and in group 0 twice."""
        own, n_patients = self.columns, len(self.sizes)
        tables = own, own | {"new": own["old"], "old": own["new"]}
        copies = [
            table | {"patient": own["patient"] + i * n_patients, "group": own["y"] * 0 + group > 0}
            for i, (table, group) in enumerate(itertools.product(tables, (0, 0, 1)))
        ]
        return Population(**{name: np.concatenate([c[name] for c in copies]) for name in own})

    def weighted(self):
        """With a log-normal weight for each patient."""
        weights = np.random.default_rng(0).lognormal(0, 0.7, len(self.sizes))
        return Population(**self.columns, weight=weights[self.columns["patient"]])


@functools.cache
def _x_rays():
    return pd.read_csv(reference("chexnet/predictions.csv"))


def chexnet(finding):
    """The published model, and a weaker one that is the same with simulated noise."""
    table, rng = _x_rays(), np.random.default_rng(list(finding.encode()))
    new = table[f"prob_{finding}"].to_numpy()
    old = expit(logit(new) + 0.5 * logit(new).std() * rng.standard_normal(len(new)))
    y, group = table[f"y_{finding}"] > 0, table["sex"] == "F"
    return Population(y=y, new=new, old=old, patient=table["patient_id"], group=group)


def mammo(new, old):
    """Two published models. The groups are the left and the right breasts."""
    table = pd.read_csv(reference("mammo/nyu_reader_study.csv"))
    models = {"new": table[f"AI_{new}_POM"], "old": table[f"AI_{old}_POM"]}
    group = table["side"] == "L"
    return Population(y=table["label"] > 0, patient=table["case_ID"], group=group, **models)


def gbsg():
    """Two Cox models' five-year risks. The unit of time is the horizon, as in all that follow."""
    table = pd.read_csv(reference("survival/gbsg.csv"))
    return _followed(
        table["days"] / 1826, table["event"], table["with_pgr"], table["basic"], table["patient"]
    )


def _followed(time, event, new, old, patient):
    y = (event == 1) & (time <= 1)
    return Population(y=y, time=time, event=event, new=new, old=old, patient=patient)


def censored(share, *, competing=False, repeats=False):
    """Proportional hazards, with uniform censoring of about that share of the rows."""
    rng = np.random.default_rng([round(100 * share), competing, repeats])
    patient = np.repeat(
        np.arange(SIMULATED_PATIENTS), rng.integers(1, 4, SIMULATED_PATIENTS) if repeats else 1
    )
    known, unknown = (
        rng.normal(0, 0.8, SIMULATED_PATIENTS)[patient],
        rng.normal(0, 0.5, len(patient)),
    )
    luck, other = rng.exponential(size=(2, SIMULATED_PATIENTS))[:, patient]
    ends = rng.uniform(0, 2.5, SIMULATED_PATIENTS)[patient]
    waits = np.array([luck / np.exp(known + unknown), other if competing else other + np.inf])
    rate = np.quantile(waits.min(axis=0) / ends, 1 - share)
    times = np.array([ends, *waits / rate])

    def risk(log_hazard):
        hazard = np.exp(log_hazard)
        return hazard / (hazard + competing) * -np.expm1(-rate * (hazard + competing))

    return _followed(
        times.min(axis=0), times.argmin(axis=0), risk(known + unknown), risk(known), patient
    )


def programme():
    """Simulated exams that two radiologists and an arbiter have read."""
    exams = double_reading(4 * SIMULATED_PATIENTS)
    columns = {name: exams[name] for name in ("patient", "new", "first", "second", "arbiter")}
    return Population(y=exams["cancer"], **columns)


def simulated(shape, auroc, *, repeats=False, prevalence=0.1):
    """Two models' risks from correlated normal scores, spoilt in the way that `shape` names."""
    rng = np.random.default_rng([round(100 * auroc), repeats, *shape.encode()])
    n_patients = round(SIMULATED_PATIENTS * (0.1 / prevalence) ** 0.5)
    patient = np.repeat(np.arange(n_patients), rng.integers(1, 5, n_patients) if repeats else 1)

    def of_patients(values):
        return values[patient]

    def noise():
        shared, own = (
            of_patients(rng.standard_normal(n_patients)),
            rng.standard_normal(len(patient)),
        )
        return np.sqrt(WITHIN_PATIENT) * shared + np.sqrt(1 - WITHIN_PATIENT) * own

    y, luck = of_patients(rng.random(n_patients) < prevalence), of_patients(rng.random(n_patients))
    spread = {"wide": 2.0, "narrow": 0.5}.get(shape, 1.0)
    tails = of_patients(np.sqrt(3 / rng.chisquare(3, n_patients))) if shape == "heavy tails" else 1
    common, shift, models = noise(), ndtri(auroc) * np.hypot(1, spread), {}
    for model, strength in (("new", 1), ("old", 1 if shape == "fails on 5%" else WEAKER)):
        alike = 0.98 if shape == "fails on 5%" else BETWEEN_MODELS
        z = (np.sqrt(alike) * common + np.sqrt(1 - alike) * noise()) * tails
        score = np.where(y, strength * shift + spread * z, z)
        if shape == "occult":
            score = np.where(luck < 0.1, z, score)
        if shape == "fails on 5%" and model == "new":
            score = np.where(y & (luck < 0.05), z - 2, score)
        if shape == "ratings":
            score = np.round(score).clip(-1, 3)
        models[model] = expit(logit(prevalence) + shift * (score.clip(-8, 10) - shift / 2))
    group = of_patients(rng.random(n_patients) < 0.4)
    return Population(y=y, patient=patient, group=group, **models)


def x_ray_findings(*findings):
    """Several findings. A row with any of them counts as an event."""
    parts = [chexnet(finding).columns for finding in findings]
    y, new, old = (np.column_stack([own[name] for own in parts]) for name in ("y", "new", "old"))
    return Population(y=y.any(axis=1), ys=y, new=new, old=old, patient=parts[0]["patient"])


def readers_of_mammo(*readers):
    """Three radiologists' probabilities of malignancy, in four grades."""
    table = pd.read_csv(reference("mammo/nyu_reader_study.csv"))
    grades = (np.digitize(table[f"Reader{n:02}_POM"], [0.02, 0.1, 0.5]) for n in readers)
    columns = dict(zip(("truth", "new", "old"), grades, strict=True))
    return Population(y=columns["truth"] == 3, patient=table["case_ID"], **columns)


def classes(shares, separation):
    """Simulated probabilities of classes with these shares."""
    rng, n_rows = np.random.default_rng(len(shares)), SIMULATED_PATIENTS
    truth, noise = (
        rng.choice(len(shares), n_rows, p=shares),
        rng.standard_normal((3, n_rows, len(shares))),
    )
    signal = separation * np.eye(len(shares))[truth]
    new, old = (
        softmax(np.log(shares) + separation * (strength * signal + 0.9 * noise[0] + 0.44 * own), 1)
        for strength, own in ((1, noise[1]), (WEAKER, noise[2]))
    )
    return Population(
        y=truth == len(shares) - 1, truth=truth, new=new, old=old, patient=np.arange(n_rows)
    )


def measurements(errors, *, repeats=False):
    """Simulated measurements with errors of a named distribution."""
    rng, n_patients = np.random.default_rng(list(errors.encode())), 4 * SIMULATED_PATIENTS
    patient = np.repeat(np.arange(n_patients), rng.integers(1, 5, n_patients) if repeats else 1)
    draw = {
        "normal": rng.standard_normal,
        "t, 5 df": functools.partial(rng.standard_t, 5),
        "t, 3 df": functools.partial(rng.standard_t, 3),
        "log-normal, 0.5": lambda n: 2 * (rng.lognormal(0, 0.5, n) - 1),
        "log-normal, 1": lambda n: rng.lognormal(0, 1, n) - 1,
    }[errors]
    truth, shared = 3 * rng.standard_normal(len(patient)), draw(n_patients)[patient]
    new = truth + shared + repeats * 0.5 * draw(len(patient))
    return Population(truth=truth, new=new, old=new + 0.5 * draw(len(patient)), patient=patient)


def organs(misses):
    """Simulated 24 x 24 masks of a square, shifted and resized, of which a share is missed."""
    rng, n_cases = np.random.default_rng(round(1000 * misses)), 2000

    def squares(jitter):
        low, high = rng.integers(-jitter, jitter + 1, (2, 2, n_cases, 1)) + np.reshape(
            [6, 18], (2, 1, 1, 1)
        )
        inside = (np.arange(24) >= low) & (np.arange(24) < high)
        return inside[0][:, :, None] & inside[1][:, None, :]

    new = squares(1) & (np.arange(n_cases) >= misses * n_cases)[:, None, None]
    return Population(truth=squares(0), new=new, old=squares(1), patient=np.arange(n_cases))


def lesions(found):
    """Simulated 32 x 32 maps of up to four square lesions, of which about a share is found."""
    rng, n_cases = np.random.default_rng(round(100 * found)), 3000
    present = rng.random((n_cases, 4)) < rng.beta(1, 2, (n_cases, 1))
    ease, maps = rng.normal(size=(n_cases, 1)), {}
    for name, share in (("truth", 1), ("new", found), ("old", found - 0.1)):
        is_drawn = (
            present
            if name == "truth"
            else rng.random((n_cases, 4)) < np.where(present, expit(logit(share) + ease), 0.15)
        )
        scores, maps[name] = (
            expit(rng.normal(1.5 * present)),
            np.zeros((n_cases, 32, 32), np.float32),
        )
        for case, place in zip(*np.nonzero(is_drawn), strict=True):
            y, x = 16 * np.array(divmod(place, 2)) + 4 + rng.integers(-1, 2, 2)
            maps[name][case, y : y + 8, x : x + 8] = 1 if name == "truth" else scores[case, place]
    return Population(y=present.any(axis=1), patient=np.arange(n_cases), **maps)


def queries(separation):
    """Simulated lists of 20 items, with about two relevant ones."""
    rng, patient = np.random.default_rng(separation), np.arange(400_000) // 20
    y, noise = rng.random(len(patient)) < 0.1, rng.standard_normal((3, len(patient)))
    new, old = (
        k * separation * y + noise[0] + 0.5 * own
        for k, own in zip((1, WEAKER), noise[1:], strict=True)
    )
    return Population(y=y, new=new, old=old, patient=patient)


def _objects(images, **tables):
    """One population of several tables, with a row of no table for every image."""
    parts = [pd.DataFrame({"patient": images, "table": ""})]
    parts += [own.assign(table=name) for name, own in tables.items()]
    joined = pd.concat(parts, ignore_index=True).assign(y=lambda own: own["table"] == "truth")
    return Population(**{name: own.to_numpy() for name, own in joined.items()})


def _with_noise(found):
    noise = np.random.default_rng(0).standard_normal(len(found))
    ranks = ndtri(found["score"].rank() / (len(found) + 1))
    return found.assign(score=ranks + 0.3 * noise)


def luna16():
    """The published marks, and a weaker model that is the same with simulated noise."""
    names = {"seriesuid": "patient", "coordX": "a", "coordY": "b", "coordZ": "c"}
    names |= {"diameter_mm": "size", "probability": "score"}
    truth, ignored, found, scans = (
        pd.read_csv(reference(f"luna16/{name}.csv")).rename(columns=names)
        for name in ("nodules", "excluded", "detections", "scans")
    )
    found = found[found["score"] >= found["score"].quantile(0.7)]
    return _objects(
        scans.iloc[:, 0], truth=truth, ignored=ignored, new=found, old=_with_noise(found)
    )


def coco(n_classes):
    """COCO's demonstration boxes of the most frequent classes, and a noisier model."""
    content = json.loads(reference("coco/instances_val2014_100.json").read_text())
    results = json.loads(reference("coco/instances_val2014_fakebbox100_results.json").read_text())

    def table(records):
        own = pd.DataFrame(records)
        a, b, width, height = np.transpose(own["bbox"].tolist())
        columns = {
            "patient": own["image_id"],
            "label": own["category_id"],
            "score": own.get("score"),
        }
        return pd.DataFrame(columns | {"a": a, "b": b, "c": a + width, "d": b + height}).astype(
            float
        )

    truth, found = (
        table([own for own in content["annotations"] if not own["iscrowd"]]),
        table(results),
    )
    frequent = truth["label"].value_counts().index[:n_classes]
    truth, found = (own[own["label"].isin(frequent)] for own in (truth, found))
    images = [float(image["id"]) for image in content["images"]]
    return _objects(images, truth=truth, new=found, old=_with_noise(found))
