"""Members with transforms of their own, against their formulas."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit

from jurybox.features.schema import Feature, Schema
from jurybox.features.transforms import Fill, Scale
from jurybox.model import Member, Model
from jurybox.scoring.linear import Linear

SCHEMA = Schema(columns=["x"], features=[Feature(name="x", kind="number")])
SLOPE = Linear(numbers=1, intercepts=np.zeros(1), weights=np.ones((1, 1)))
STEPS = [
    (Fill(values=np.array([2.0])), lambda x: np.nan_to_num(x, nan=2)),
    (Fill(values=np.array([-1.0])), lambda x: np.nan_to_num(x, nan=-1)),
    (Scale(center=np.ones(1), scale=np.full(1, 4.0)), lambda x: (x - 1) / 4),
]


@given(st.lists(st.lists(st.sampled_from(STEPS), max_size=3), min_size=1, max_size=5))
def test_members_that_share_some_transforms_each_get_their_own_result(chains):
    members = [
        Member(name=str(at), transforms=[step for step, _ in chain], scorer=SLOPE)
        for at, chain in enumerate(chains)
    ]
    model = Model(inputs=SCHEMA, classes=[0, 1], members=members, rule="probability")
    matrix = np.array([[3.0], [np.nan]])
    for chain, found in zip(chains, model.score(matrix).members, strict=True):
        values = np.array([3.0, np.nan])
        for _, formula in chain:
            values = formula(values)
        assert_allclose(found.probabilities[:, 1], expit(values))
    assert np.isnan(matrix[1, 0])
    assert model.takes_gaps == all(any(step.type == "fill" for step, _ in each) for each in chains)
