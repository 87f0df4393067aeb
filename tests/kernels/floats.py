import numpy as np
from hypothesis import strategies as st


@st.composite
def awkward_scores(draw, min_size=1, max_size=40):
    """Any finite floats of one width, with their negatives and their nearest neighbours."""
    width = draw(st.sampled_from([32, 64]))
    floats = st.floats(allow_nan=False, allow_infinity=False, width=width)
    values = np.array(draw(st.lists(floats, min_size=min_size, max_size=max_size)), f"float{width}")
    with np.errstate(over="ignore", under="ignore"):
        return np.concatenate([values, np.nextafter(values, values.dtype.type(0)), -values])
