import numpy as np

import engine
from engine import datasets


def test_presence_frequency_counts_and_tests_each_part():
    faces = datasets.faces()
    result = engine.presence_frequency(faces)
    assert result["n_present"].sel(part="moustache").values.tolist() == [9, 0]
    assert result["frequency"].sel(part="face").values.tolist() == [1, 1]
    assert result["p_value"].sel(part=["face", "moustache"]).values.tolist() == [1, 0.001]


def test_group_means_average_only_specimens_that_have_a_point():
    model = engine.fit_spdm(datasets.kites())
    means = engine.group_means(model, {"half": np.arange(50) // 25})
    expected = model["aligned"].where(model["present"])[:25].mean("specimen")
    np.testing.assert_allclose(means["points"].sel(group=0), expected, atol=1e-12)
