import math
import weakref
from concurrent.futures import ThreadPoolExecutor

import nibabel
import numpy as np
import pytest
import surface_distance
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import ndimage, stats
from scipy.spatial.distance import cdist

import fastmedeval as fme


def blobs(rng, shape, n_labels, smoothing):
    field = ndimage.gaussian_filter(rng.normal(size=shape), smoothing)
    return np.digitize(field, np.quantile(field, np.linspace(0.5, 1, n_labels + 1)[:-1]))


def all_pairs(truth, predicted, spacing, tolerance):
    edges = [np.argwhere(m & ~ndimage.binary_erosion(m)) * spacing for m in (truth, predicted)]
    forth, back = (cdist(*edges).min(axis=axis) for axis in (1, 0))
    pooled, both = np.concatenate([forth, back]), (truth & predicted).sum()
    return {
        "dice": 2 * both / (truth.sum() + predicted.sum()),
        "iou": both / (truth | predicted).sum(),
        "sensitivity": both / truth.sum(),
        "precision": both / predicted.sum(),
        "volume_error": (predicted.sum() - truth.sum()) * np.prod(spacing),
        "relative_volume_error": predicted.sum() / truth.sum() - 1,
        "hd": pooled.max(),
        "hd95": max(np.percentile(forth, 95), np.percentile(back, 95)),
        "hd95_pooled": np.percentile(pooled, 95),
        "assd": pooled.mean(),
        "nsd_voxels": np.mean(pooled <= tolerance),
    }


@settings(max_examples=60)
@given(
    st.sampled_from([(5, 7), (33, 70), (64, 64), (9, 10, 11), (2, 5, 130), (17, 3, 16)]),
    st.integers(1, 4),
    st.sampled_from([0, 1, 3]),
    st.sampled_from("CF"),
    st.integers(0, 10**6),
)
def test_against_all_pairs(shape, n_labels, smoothing, order, seed):
    rng = np.random.default_rng(seed)
    truth, predicted = (blobs(rng, shape, n_labels, smoothing) for _ in range(2))
    spacing, tolerance = rng.uniform(0.3, 4, len(shape)), rng.uniform(0, 5)
    labels = range(1, n_labels + 1)
    expected = {k: all_pairs(truth == k, predicted == k, spacing, tolerance) for k in labels}
    report = fme.evaluate_segmentation(
        [truth.copy(order)],
        [predicted],
        spacing=spacing,
        tolerance=tolerance,
        metrics=list(expected[1]),
    )
    for name in expected[1]:
        values = [own[name] for own in expected.values()]
        assert [report.get(name, label=k).value for k in labels] == approx(values)
        assert report[name].value == approx(np.mean(values))


@pytest.mark.filterwarnings("ignore::DeprecationWarning:surface_distance")
@pytest.mark.parametrize("shape", [(40, 50), (20, 25, 30), (70, 90, 100)])
@pytest.mark.parametrize("smoothing", [0, 2])
def test_surface_dice_against_surface_distance(shape, smoothing):
    rng = np.random.default_rng(0)
    truth, predicted = (blobs(rng, shape, 1, smoothing) > 0 for _ in range(2))
    spacing = (2.5, 0.7, 0.9)[: len(shape)]
    theirs = surface_distance.compute_surface_distances(truth, predicted, spacing)
    report = fme.evaluate_segmentation(
        [truth], [predicted], spacing=spacing, metrics=["nsd:0", "nsd:1", "nsd:3.1"]
    )
    expected = [surface_distance.compute_surface_dice_at_tolerance(theirs, t) for t in (0, 1, 3.1)]
    assert [own.value for own in report.estimates] == approx(expected)


def test_total_segmentator(reference, reference_folder):
    truth, predicted = (reference_folder / f"seg/totalseg_{n}.nii.gz" for n in ("ref", "pred"))
    metrics = ["dice", "iou", "hd", "hd95_pooled", "assd", "nsd:1", "nsd:2", "nsd:3", "n_missed"]
    report = fme.evaluate_segmentation([truth], [predicted], metrics=metrics)
    known = reference("seg/reference.json")["labels"]
    assert len(known) == 41
    for label, own in known.items():
        expected = [0, 0, *[3 * math.hypot(122, 101, 30)] * 3, 0, 0, 0, 1]
        if label != "13":
            expected = [own["dice"], own["iou"], *(own["medpy"][n] for n in ("hd", "hd95", "assd"))]
            expected += [*(own["surface_distance"][f"nsd_{t}mm"] for t in (1, 2, 3)), 0]
        assert [report.get(name, label=int(label)).value for name in metrics] == approx(expected)


def square(shift=0, size=8):
    mask = np.zeros((30, 40), np.uint8)
    mask[5 : 5 + size, 5 + shift : 5 + size + shift] = 1
    return mask


EMPTY = square(size=0)


def test_a_single_case_has_no_interval():
    truth = np.repeat(np.arange(4), 5) * np.ones((9, 1), int)
    report = fme.evaluate_segmentation([truth], [np.roll(truth, 1, axis=1)])
    assert report["dice"].value == approx(0.8)
    assert np.isnan([e.low for e in report.estimates]).all()


@pytest.mark.parametrize(("penalty", "taken"), [(None, 50), (110, 110)])
def test_a_miss_makes_the_mean_worse(penalty, taken):
    predictions = [square(2), square(2), EMPTY]
    report = fme.evaluate_segmentation([square()] * 3, predictions, penalty=penalty)
    assert report["hd95"].value == approx((2 + 2 + taken) / 3)
    assert (report["dice"].value, report["precision"].value) == approx((0.5, 0.5))
    assert report["n_missed"].value == 1
    assert report.worst_cases(n=1)[0]["case"] == 2
    assert "missed: 1" in " ".join(report.notes)


def test_empty_masks_are_told_apart():
    truths, predictions = [square(), EMPTY, EMPTY, square()], [square(), EMPTY, square(), EMPTY]
    report = fme.evaluate_segmentation(truths, predictions)
    assert [report[name].value for name in ("n_both_empty", "n_spurious", "n_missed")] == [1, 1, 1]
    assert (report["dice"].value, report["sensitivity"].value) == approx((1 / 3, 1 / 2))
    assert list(report.to_pandas("cases").status) == ["present", "both empty", "spurious", "missed"]
    with pytest.warns(fme.UndefinedMetricWarning, match="no case has the structure"):
        assert math.isnan(fme.evaluate_segmentation([EMPTY], [EMPTY])["dice"].value)


@pytest.fixture(scope="module")
def shifts():
    return np.random.default_rng(0).integers(0, 6, 40)


def test_intervals_follow_the_patients(shifts):
    def interval(copies, **options):
        predictions = [square(shift) for shift in shifts.repeat(copies)]
        estimate = fme.evaluate_segmentation([square()] * len(predictions), predictions, **options)
        return estimate["dice"].standard_error, estimate["dice"].low, estimate["dice"].high

    assert interval(1)[0] == approx(stats.sem(1 - shifts / 8))
    assert interval(3, cluster=np.arange(120) // 3) == approx(interval(1))
    error, low, high = interval(1, ci="bca", n_resamples=20_000)
    assert (error, low, high) == approx(interval(1), abs=0.03)
    assert interval(1)[1] < low


def test_models_and_groups(shifts):
    models = {"old": [square(s + 1) for s in shifts], "new": [square(s) for s in shifts]}
    site = np.arange(40) % 2
    report = fme.evaluate_segmentation([square()] * 40, models, baseline="old", by={"site": site})
    assert report.difference("dice", model="new").value == approx(1 / 8)
    assert report.get("hd", model="new", group=("site", 1)).value == approx(shifts[1::2].mean())


def test_named_labels_with_their_own_tolerances():
    truth, predicted = square() + 300 * square(20).astype(int), square(2) + 300.0 * square(22)
    report = fme.evaluate_segmentation(
        [truth], [predicted], labels={1: "liver", 300: "cyst"}, tolerance={"liver": 2, "cyst": 1}
    )
    assert report.get("nsd", label="liver").value == 1 > report.get("nsd", label="cyst").value


@pytest.mark.parametrize("dtype", [bool, "i1", ">i2", "u4", "f2", "f8"])
def test_any_type_of_array(dtype):
    strided = square(2).astype(dtype).repeat(2, axis=1)[:, ::2]
    report = fme.evaluate_segmentation([square()[None]], [strided])
    assert (report["dice"].value, report["hd"].value) == (0.75, 2)


def test_cases_stream():
    alive, most = weakref.WeakValueDictionary(), 0

    def masks():
        nonlocal most
        for i in range(200):
            alive[i] = mask = square(i % 5)
            most = max(most, len(alive))
            yield mask

    report = fme.evaluate_segmentation((square() for _ in range(200)), masks())
    assert report["dice"].value == approx(0.75)
    assert most < 10


def save(path, mask, affine=None):
    path.parent.mkdir(exist_ok=True)
    affine = np.diag([1, 0.5, 3, 1]) if affine is None else affine
    nibabel.save(nibabel.Nifti1Image(np.dstack([mask] * 3), affine), path)


@pytest.fixture
def folders(tmp_path):
    for name in "abc":
        save(tmp_path / "truth" / f"{name}.nii.gz", square())
        save(tmp_path / "model" / f"{name}.nii", square(2))
    return tmp_path / "truth", tmp_path / "model"


def test_files_bring_their_spacing(folders):
    report = fme.evaluate_segmentation(*folders)
    assert report["hd"].value == 1
    with ThreadPoolExecutor(2) as executor:
        assert fme.evaluate_segmentation(*folders, executor=executor).to_dict() == report.to_dict()


@pytest.mark.parametrize(
    ("mask", "affine", "message"),
    [
        (square()[1:], None, "shape"),
        (square(), np.diag([-1, 0.5, 3, 1]), "origin"),
        (square(), np.diag([1, 0.5, 2, 1]), "spacing"),
        (square(), np.diag([1, 0.5, 3, 1]) + 9 * np.eye(4, k=3), "origin"),
        (square() * 0.9, None, "probabilities"),
        (np.where(square(), np.nan, 0), None, "nan"),
    ],
)
def test_a_bad_file_is_named(folders, mask, affine, message):
    save(folders[1] / "b.nii", mask, affine)
    with pytest.raises(ValueError, match=rf"b\.nii .*{message}"):
        fme.evaluate_segmentation(*folders)


def test_a_damaged_or_absent_file_is_named(folders):
    path = folders[1] / "b.nii"
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(ValueError, match=r"b\.nii cannot be read"):
        fme.evaluate_segmentation(*folders)
    path.unlink()
    with pytest.raises(ValueError, match="lacks the cases 'b'"):
        fme.evaluate_segmentation(*folders)


@pytest.mark.parametrize(
    ("predictions", "options", "message"),
    [
        ([square()] * 2, {}, "2 cases, but truths has 1"),
        (square(), {}, "one mask a case"),
        ([255 * square()], {}, "scaled probabilities"),
        ([-1 * square().astype(int)], {}, "holds -1"),
        ([square()], {"metrics": "nsd"}, "needs tolerance"),
        ([square()], {"spacing": (1, 0)}, "must be positive"),
        ([square()], {"spacing": (1, 1, 1)}, "but the spacing is"),
        ([np.broadcast_to(0, (2000, 2000, 2000))], {}, "4,294,967,296 voxels"),
    ],
)
def test_refusals(predictions, options, message):
    with pytest.raises(ValueError, match=message):
        fme.evaluate_segmentation([square()], predictions, **options)
