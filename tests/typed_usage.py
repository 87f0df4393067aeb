"""Read by mypy, never run. It fails if an ignored mistake is no longer caught."""

from typing import assert_type

import fastmedeval as fme


def right() -> None:
    report = fme.evaluate("y", "p", data={}, cluster=["site", "id"], by="sex", logits=True)
    assert_type(report["auroc"].value, float)
    assert_type(report.to_scalars(), dict[str, float])
    assert_type(fme.Collector("multiclass", logits=True).update([], [], cluster=[]), fme.Collector)


def wrong(report: fme.Report) -> None:
    fme.evalaute([], [])  # type: ignore[attr-defined]
    fme.metrics.roc_auc([], [])  # type: ignore[attr-defined]
    fme.evaluate([], [], clusters=[])  # type: ignore[call-arg]
    fme.evaluate([], [], ci="delongs")  # type: ignore[arg-type]
    fme.evaluate_segmentation([], [], spaceing=())  # type: ignore[call-arg]
    report.difference("auroc", modle="new")  # type: ignore[call-arg]
    fme.Collector("multi-class")  # type: ignore[arg-type]
    fme.Collector().update([], [], clusters=[])  # type: ignore[call-arg]
    fme.Collector().evaluate(treshold=0.5)  # type: ignore[call-arg]
