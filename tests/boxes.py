"""Simulated boxes in COCO's format, and pycocotools' figures for them."""

import copy

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval


def scenes(seed, n_images=12, n_classes=3, objects_each=5, detections_each=25, grid=8):
    """A coarse `grid` makes scores and overlaps tie."""
    rng = np.random.default_rng(seed)
    n_objects, n_detections = n_images * objects_each, n_images * detections_each
    images, classes = rng.integers(1, n_images, n_objects), rng.integers(0, n_classes, n_objects)
    boxes = np.hstack([rng.uniform(0, 99, (n_objects, 2)), 2 ** rng.uniform(4, 8, (n_objects, 2))])
    near = rng.integers(0, n_objects, n_detections)
    found = boxes[near] * rng.lognormal(0, 0.15, (n_detections, 4))
    boxes, found = (np.ceil(own / grid) * grid for own in (boxes, found))
    stray = rng.random(n_detections) < 0.3
    found_images = np.where(stray, rng.integers(1, n_images + 1, n_detections), images[near])
    scores = np.round(rng.beta(3 - stray, 2) * 100 / grid) * grid / 100
    truth = {
        "info": {},
        "images": [{"id": i} for i in rng.permutation(np.arange(1, n_images + 1)).tolist()],
        "categories": [{"id": k, "name": f"class {k}"} for k in range(n_classes)],
        "annotations": [
            record | {"id": i + 1, "area": np.prod(record["bbox"][2:]), "iscrowd": int(i % 9 == 8)}
            for i, record in enumerate(_records(images, classes, boxes))
        ],
    }
    records = zip(_records(found_images, classes[near], found), scores.tolist(), strict=True)
    return truth, [record | {"score": score} for record, score in records]


def _records(*columns):
    rows = zip(*(column.tolist() for column in columns), strict=True)
    return [dict(zip(("image_id", "category_id", "bbox"), row, strict=True)) for row in rows]


def as_table(records):
    boxes = np.array([record["bbox"] for record in records])
    names = {"image_id": "image_id", "label": "category_id", "score": "score", "crowd": "iscrowd"}
    table = {
        k: np.array([r[own] for r in records]) for k, own in names.items() if own in records[0]
    }
    return table | {"box": np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])}


def pycocotools(truth, detections):
    dataset = COCO()
    dataset.dataset = copy.deepcopy(truth)
    dataset.createIndex()
    evaluation = COCOeval(dataset, dataset.loadRes(copy.deepcopy(detections)), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return evaluation


def crowded_image(seed, n_objects, n_axes=2):
    """Tables of one image whose objects lie equally densely, whatever their number."""
    rng = np.random.default_rng(seed)
    corners = rng.integers(0, 8 * n_objects ** (1 / n_axes), (n_objects, n_axes))
    boxes = np.hstack([corners, corners + rng.integers(6, 12, corners.shape)])
    found = boxes.repeat(2, axis=0) + rng.integers(-1, 2, (2 * n_objects, 2 * n_axes))
    truth = {"image_id": np.zeros(n_objects, int), "box": boxes}
    scores = rng.random(len(found)).round(2)
    return truth, {"image_id": np.zeros(len(found), int), "box": found, "score": scores}
