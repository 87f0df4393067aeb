import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from fastmedeval.inputs import ordering
from tests.cohorts import SHAPES, cohort


@pytest.fixture(autouse=True, scope="module")
def _always_the_kernel():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ordering, "_WORTH_A_KERNEL", 0)
        patch.setattr(ordering, "_numpy_sorts_slowly", lambda: True)
        yield


def check(values):
    assert np.array_equal(ordering.sort(values.copy()), np.sort(values))
    assert np.array_equal(ordering.stable_order(values), np.argsort(values, kind="stable"))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", SHAPES)
def test_scores_of_every_shape(shape, dtype):
    check(cohort(70_001, shape=shape, dtype=dtype)[1])


@given(
    arrays(float, st.integers(0, 99), elements=st.floats(allow_nan=False))
    | arrays(np.uint64, st.integers(0, 99))
)
def test_any_values(values):
    check(values)


def test_keys_that_part_one_bit_at_a_time():
    check(np.random.default_rng(0).permutation(np.repeat(1 << np.arange(64, dtype=np.uint64), 40)))
