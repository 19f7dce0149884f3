"""`engine.match`."""

import numpy as np
import pytest

import engine

MATCHERS = ["auto", "curvature", "shapiro-brady", "sclaroff-pentland"]
HANDS = engine.datasets.hands(3, turn=180)


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("matcher", MATCHERS)
def test_match_on_transformed_copy_recovers_pose_and_start(matcher, direction):
    a = engine.get_outline(HANDS, 0)
    moved = np.roll(a @ [1, 1j], 57)[::direction] * 2 * np.exp(0.7j) + (3 - 4j)
    result = engine.match(a, np.c_[moved.real, moved.imag], matcher)
    assert result["scale"] == pytest.approx(0.5, abs=2e-3)
    assert result["rotation"] == pytest.approx(-0.7, abs=2e-3)
    np.testing.assert_allclose(result["aligned"], result["a"], atol=0.03 * a.std(axis=0).min())
    pose = (result["scale"] * np.exp(1j * result["rotation"])).item()
    transformed = pose * (result["b"].values @ [1, 1j]) + complex(*result["shift"].values)
    np.testing.assert_allclose(transformed, result["aligned"].values @ [1, 1j])
    np.testing.assert_allclose(result["a"][0], a[0])
    np.testing.assert_allclose(np.diff(result["warp"]) * direction % 1, 1 / 128, atol=3e-3)
    assert result["cost"] < engine.match(a, engine.get_outline(HANDS, 1), matcher)["cost"]


@pytest.mark.parametrize("matcher", MATCHERS)
def test_match_aligns_key_points_along_low_costs(matcher):
    result = engine.match(HANDS.isel(specimen=0), HANDS.isel(specimen=[1]), matcher)
    keys = HANDS["key_points"].values @ [1, 1j]
    a, b = (result[name].values @ [1, 1j] for name in "ab")
    errors = np.abs(b[np.abs(a[:, None] - keys[0]).argmin(axis=0)] - keys[1])
    assert errors.mean() < 0.01 * np.abs(np.diff(b)).sum()
    assert result["surface"].dims == ("along_b", "along_a")
    path_cost = result["surface"].interp(along_b=result["warp"]).mean()
    assert path_cost < 0.3 * result["surface"].mean()


@pytest.mark.parametrize("matcher", MATCHERS)
def test_match_on_reversed_open_curve_gives_decreasing_warp(matcher):
    a = engine.get_outline(HANDS, 0)[:150]
    result = engine.match(a, a[::-1], matcher, kind="open")
    np.testing.assert_allclose(result["warp"], 1 - result["along_a"], atol=3e-3)
    assert result["surface"].interp(along_b=result["warp"]).mean() < 0.1 * result["surface"].mean()


def test_match_with_several_parts_adds_part_dimension():
    outlines = engine.datasets.capillaries(12)
    whole = outlines.isel(specimen=outlines["present"].all("part"))
    lacking = outlines.isel(specimen=~outlines["present"].all("part")).isel(specimen=0)
    both = engine.match(whole.isel(specimen=0), whole.isel(specimen=1), "curvature")
    assert both["warp"].sizes == {"part": 2, "along_a": 129}
    assert engine.match(whole.isel(specimen=0), lacking, "curvature")["part"] == "membrane"


def test_match_with_matcher_function_returns_its_warp():
    a = engine.get_outline(HANDS, 0)
    result = engine.match(a, a, lambda a, b: ((np.arange(len(a)) / len(b) + 0.5) % 1, 7))
    np.testing.assert_allclose((result["warp"] - result["along_a"]) % 1, 0.5)
    assert result["cost"] == 7
    assert np.isfinite(result["surface"]).all()


def test_match_with_invalid_pair_raises():
    a = engine.get_outline(HANDS, 0)
    with pytest.raises(engine.InputError, match="b holds the specimens"):
        engine.match(a, HANDS)
    with pytest.raises(engine.InputError, match="share no curve"):
        engine.match({"one": a}, {"other": a})
    with pytest.raises(engine.InputError, match="Specimen 'b' has array shape"):
        engine.match(a, a.T)
