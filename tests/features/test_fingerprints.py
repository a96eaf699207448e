import math
import struct

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from jurybox.features.fingerprints import fingerprints


def stored_form(row):
    """Versions hold these numbers, so this must never change."""
    total, size = 0, 2**64
    for column, cell in enumerate(row, 1):
        bits = 1 if math.isnan(cell) else int.from_bytes(struct.pack(">d", cell + 0.0))
        mixed = (bits + column * 0x9E3779B97F4A7C15) % size
        mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9 % size
        mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EB % size
        total += mixed ^ mixed >> 31
    return total % size >> 11


@given(st.lists(st.floats() | st.sampled_from([0.0, -0.0, -math.nan]), min_size=1, max_size=20))
def test_a_fingerprint_is_the_one_that_versions_store(row):
    assert fingerprints(np.array([row])).tolist() == [stored_form(row)]


def test_different_rows_of_small_numbers_have_different_fingerprints():
    rows = np.indices((10,) * 5).reshape(5, -1).T
    assert len(set(fingerprints(rows).tolist())) == 100_000
