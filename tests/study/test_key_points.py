"""The option `key_points` of `build`."""

import numpy as np
import pytest

import engine
from tests.support.invariants import (
    METHODS,
    check_study,
    compute_steps,
    get_curves,
    get_ids,
    get_points,
    to_complex,
)

HANDS = engine.datasets.hands(6)
KEYS = HANDS["key_points"].isel(key=[1, 4, 8])
KEY_FORMS = {
    "array": KEYS.values,
    "lists": KEYS.values.tolist(),
    "labelled": KEYS.isel(specimen=slice(None, None, -1)).transpose("key", "specimen", "space"),
    "unlabelled": KEYS.drop_vars("specimen"),
    "dictionary": dict(zip(KEYS["specimen"].values, KEYS.values, strict=True)),
    "landmarks": engine.as_landmarks(KEYS.values, KEYS["specimen"]),
}


def get_pinned_points(study, specimen):
    group = "landmarks" if specimen in study["landmarks"].indexes["specimen"] else "excluded"
    return get_points(study, specimen)[study[group]["pinned"].sel(specimen=specimen).values]


def assert_pinned(study, specimen, *targets):
    actual = get_pinned_points(study, specimen)
    assert len(actual) == len(targets)
    assert np.abs(actual[:, None] - np.array(targets)).min(axis=0).max() < 1e-8


@pytest.mark.parametrize("form", KEY_FORMS)
def test_build_accepts_key_points_in_every_form(form):
    study = engine.build(HANDS, 40, key_points=KEY_FORMS[form])
    check_study(study)
    pinned = study["landmarks"]["pinned"].values
    assert pinned[:, 0].all() and pinned.all(axis=0).sum() == 3
    for specimen_id, keys in zip(get_ids(study), to_complex(KEYS), strict=True):
        assert_pinned(study, specimen_id, *keys)


@pytest.mark.parametrize("method", METHODS)
def test_build_with_missing_key_points_keeps_them_in_rebuild(method):
    keys = KEYS.values.copy()
    keys[0] = np.nan
    keys[1, 0] = np.nan
    study = engine.build(HANDS, 40, method, key_points=keys)
    for result in (study, engine.rebuild(study, n_landmarks=25)):
        check_study(result)
        assert engine.summary(result)["pins"] == 14
        assert_pinned(result, get_ids(study)[1], *to_complex(keys[1, 1:]))
        assert_pinned(result, get_ids(study)[5], *to_complex(keys[5]))


def test_build_accepts_single_surplus_or_empty_key_points():
    study = engine.build(HANDS, 20, "equal-spacing", key_points=KEYS.values[:, 0])
    np.testing.assert_allclose(study["landmarks"]["points"][:, 0], KEYS.values[:, 0])
    fewer = engine.build(HANDS.isel(specimen=[4, 0, 2]), 20, key_points=KEYS)
    assert engine.summary(fewer)["pins"] == 9
    assert engine.summary(engine.build(HANDS, 20, key_points={}))["pins"] == 0


def test_build_with_equal_spacing_is_equal_between_key_points():
    landmarks = engine.build(HANDS, 40, "equal-spacing", key_points=KEYS)["landmarks"]
    pinned_indices = np.flatnonzero(landmarks["pinned"].values[0])
    for position in landmarks["position"].values:
        for interval in np.split(compute_steps(position, True), pinned_indices[1:]):
            assert np.ptp(interval) < 0.05


def test_build_with_invalid_key_points_raises():
    swapped = HANDS["key_points"].values[:, :5].copy()
    swapped[3, [1, 2]] = swapped[3, [2, 1]]
    far = KEYS.values.copy()
    far[2, 1] += 10 * get_curves(HANDS)[2].std()
    for keys, message in (
        (KEYS.values[:4], "each of the 6 specimens"),
        (7, "each of the 6 specimens"),
        ({"nobody": [[0, 0]]}, "no specimen 'nobody'"),
        (np.zeros((6, 3, 3)), "array shape"),
        (far, f"Key point 1 is far.*'{HANDS['specimen'].values[2]}'"),
        (swapped, f"'{HANDS['specimen'].values[3]}' are not in the order"),
    ):
        with pytest.raises(engine.InputError, match=message):
            engine.build(HANDS, 40, key_points=keys)
