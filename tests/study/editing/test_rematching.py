"""Reflecting one specimen, and matching it again."""

import pytest

import engine
from tests.support.invariants import check_study, get_curves, to_xy
from tests.support.studies import get_hand_study


def test_set_mirrored_agrees_with_rebuild_mirror_option():
    shapes = get_curves(engine.datasets.hands(8))
    study = engine.build(
        [to_xy(c.conj() if index == 2 else c) for index, c in enumerate(shapes)], 48, mirror=False
    )
    expected = float(get_hand_study()["model"]["total_variance"])
    assert engine.summary(study)["mirrored"] == []
    assert study["model"]["total_variance"] > 1.5 * expected
    overridden = engine.set_mirrored(study, 2)
    with pytest.warns(engine.InputWarning, match="Reflected.*'2'"):
        detected = engine.rebuild(engine.set_mirrored(study, 5), mirror="auto")
    for result in (
        overridden,
        engine.rebuild(overridden),
        detected,
        engine.rebuild(study, mirror=[2]),
    ):
        check_study(result)
        assert engine.summary(result)["mirrored"] == [2]
        assert result["model"]["total_variance"] < 1.15 * expected
    assert engine.set_mirrored(overridden, 2, False)["landmarks"].equals(study["landmarks"])
    assert engine.summary(engine.rebuild(overridden, mirror=False))["mirrored"] == []
