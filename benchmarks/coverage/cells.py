"""Which study is run on which population, with which design and size."""

from functools import partial
from typing import NamedTuple

from benchmarks.coverage import populations as p

REAL = {
    **{
        f"X-rays, {name}": partial(p.chexnet, name)
        for name in (
            "Effusion",
            "Mass",
            "Cardiomegaly",
            "Infiltration",
            "Atelectasis",
            "Nodule",
            "Consolidation",
        )
    },
    "mammograms, GMIC and GLAM": partial(p.mammo, "GMIC_top5", "GLAM"),
    "mammograms, GMIC and end2end": partial(p.mammo, "GMIC_top1", "end2end_inbreast"),
    "X-rays, three findings": partial(p.x_ray_findings, "Effusion", "Atelectasis", "Mass"),
    "radiologists 1, 2 and 3": partial(p.readers_of_mammo, 1, 2, 3),
    "radiologists 7, 8 and 9": partial(p.readers_of_mammo, 7, 8, 9),
    "LUNA16": p.luna16,
    "COCO, 1 class": partial(p.coco, 1),
    "COCO, 5 classes": partial(p.coco, 5),
    "COCO, all classes": partial(p.coco, 80),
    "censored, GBSG": p.gbsg,
}
SIMULATED = {
    "normal, 0.85": partial(p.simulated, "normal", 0.85),
    "normal, 0.97, repeats": partial(p.simulated, "normal", 0.97, repeats=True),
    "wide, 0.97": partial(p.simulated, "wide", 0.97),
    "occult, 0.85, repeats": partial(p.simulated, "occult", 0.85, repeats=True),
    "heavy tails, 0.97": partial(p.simulated, "heavy tails", 0.97),
    "fails on 5%, 0.97": partial(p.simulated, "fails on 5%", 0.97),
    "occult, 0.93, 1% positive": partial(p.simulated, "occult", 0.93, prevalence=0.01),
    "narrow, 0.75, repeats": partial(p.simulated, "narrow", 0.75, repeats=True),
    "ratings, 0.9": partial(p.simulated, "ratings", 0.9),
    "fails on 5%, 0.88, repeats": partial(p.simulated, "fails on 5%", 0.88, repeats=True),
    "3 classes": partial(p.classes, (0.6, 0.3, 0.1), 1.5),
    "5 classes": partial(p.classes, (0.5, 0.2, 0.15, 0.1, 0.05), 3),
    **{
        f"errors {name}": partial(p.measurements, name)
        for name in ("normal", "t, 5 df", "t, 3 df", "log-normal, 0.5", "log-normal, 1")
    },
    "errors t, 5 df, repeats": partial(p.measurements, "t, 5 df", repeats=True),
    **{f"organs, {n}% missed": partial(p.organs, n / 100) for n in (0, 2, 5, 10)},
    **{f"queries, {n}": partial(p.queries, n) for n in (1, 4)},
    **{f"lesions, {n}% found": partial(p.lesions, n / 100) for n in (70, 95)},
    "double reading": p.programme,
    **{f"censored, {n}%": partial(p.censored, n / 100) for n in (50, 80, 95)},
    "censored, 50%, competing": partial(p.censored, 0.5, competing=True),
    "censored, 90%, repeats": partial(p.censored, 0.9, repeats=True),
}
POPULATIONS = REAL | SIMULATED
# No method or constant was chosen with these in view.
HELD_OUT = {
    "X-rays, Atelectasis",
    "X-rays, Nodule",
    "X-rays, Consolidation",
    "mammograms, GMIC and end2end",
    "radiologists 7, 8 and 9",
    "occult, 0.93, 1% positive",
    "narrow, 0.75, repeats",
    "ratings, 0.9",
    "fails on 5%, 0.88, repeats",
    "errors t, 5 df, repeats",
    "organs, 5% missed",
}


class Cell(NamedTuple):
    study: str
    population: str
    design: str  # "plain", "exchangeable", "weights" or "case-control"
    size: int  # patients with an event or, where there are no events, patients


def _cells(study, populations, sizes, design="plain"):
    return [Cell(study, name, design, size) for name in populations for size in sizes]


def _named(*starts):
    return [name for name in POPULATIONS if name.startswith(starts)]


_BINARY = [*list(REAL)[:9], *list(SIMULATED)[:10]]
_FEWER = [
    "X-rays, Effusion",
    "X-rays, Nodule",
    "mammograms, GMIC and GLAM",
    *_named("wide", "occult, 0.85", "narrow"),
]
_LARGE = ["X-rays, Effusion", "X-rays, Atelectasis", "mammograms, GMIC and GLAM"]
CELLS = [
    *_cells("main", _BINARY, (15, 30, 50, 100)),
    *_cells("main", _FEWER, (15, 50, 100), "exchangeable"),
    *_cells("main", _FEWER[3:], (15, 100), "weights"),
    *_cells("main", _FEWER[:4], (15, 100), "case-control"),
    *(
        cell
        for study in ("formulas", "calibration", "curve", "chosen", "further", "smooth", "matched")
        for cell in _cells(study, _FEWER, (15, 50))
    ),
    *_cells("matched", _FEWER[::2], (15, 100), "exchangeable"),
    *(
        cell
        for pathway in ("second_reader", "triage", "safety_net")
        for cell in _cells(pathway, ["double reading"], (15, 100))
    ),
    *_cells("gaps", _FEWER, (50, 120)),
    *_cells("main", _LARGE, (500,)),
    *_cells("gaps", _LARGE, (1200,)),
    *_cells("survival", _named("censored"), (15, 50, 100)),
    *_cells("survival", _named("censored, GBSG", "censored, 9"), (15, 100), "exchangeable"),
    *_cells("survival", _named("censored, 80"), (50,), "weights"),
    *_cells("multilabel", _named("X-rays, three"), (50, 150)),
    *_cells("multiclass", _named("radiologists", "3 classes", "5 classes"), (15, 50)),
    *_cells("agreement", _named("radiologists"), (15, 50)),
    *_cells("regression", _named("errors"), (30, 100)),
    *_cells("retrieval", _named("queries"), (10, 50)),
    *_cells("segmentation", _named("organs"), (10, 25)),
    *_cells("instances", _named("lesions"), (15, 40)),
    *_cells("picai", _named("lesions"), (15, 40)),
    *_cells("froc", ["LUNA16"], (15, 50)),
    *_cells("detection", _named("COCO"), (15, 50, 100)),
]
