"""Random sequences of everything that can be done to a study."""

from collections import Counter

import numpy as np
import pytest

import engine
from tests.support.invariants import (
    assert_studies_identical,
    check_study,
    get_ids,
    interpolate_curve,
    to_complex,
    to_xy,
)
from tests.support.studies import get_multipart_study, make_multipart_outlines

#: Fragments of the errors that a random edit may raise.
EXPECTED_ERRORS = (
    "pass or touch",
    "no part",
    "not drawn",
    "three specimens",
    "No specimen in the model",
    "too few points",
    "is fixed",
)


def get_pins(study):
    edits = study["edits"]
    columns = (edits[f"pin_{column}"].values.tolist() for column in ("specimen", "part", "x", "y"))
    return set(zip(*columns, strict=True)) if "pin" in edits.dims else set()


def check_pins(study):
    """Check that each pinned landmark lies on one of the pins of its specimen."""
    for group in (study["landmarks"], study["excluded"]):
        points = to_complex(group["points"])
        for index, column in np.argwhere(group["pinned"].values & ~np.isnan(points)):
            specimen_id = group["specimen"].values[index]
            pin_points = [
                complex(x, y) for specimen, _, x, y in get_pins(study) if specimen == specimen_id
            ]
            assert np.abs(np.array(pin_points) - points[index, column]).min() < 1e-8


def make_actions(study, rng, step, path):
    ids = get_ids(study)
    refined = study["refined"]
    specimen_id = ids[rng.integers(4)]
    column = int(rng.integers(refined.sizes["landmark"]))
    part, kind = (refined[key].values[column] for key in ("landmark_part", "landmark_kind"))
    curve = to_complex(engine.get_outline(study, specimen_id, part))
    xy = refined["points"].sel(specimen=specimen_id).values[column]
    if kind != "points" and len(curve):
        position = refined["position"].sel(specimen=specimen_id).values[column]
        position += rng.normal(0, 0.03)
        xy = to_xy(interpolate_curve(curve, kind == "closed", position))
    xy = np.nan_to_num(xy) + 0.01
    last = int(rng.choice(np.flatnonzero(refined["landmark_part"].values == part)))
    flag = bool(rng.random() < 0.6)
    mean = study["model"]["mean_shape"].values

    def save_and_load():
        (engine.save if flag else engine.save_edits)(study, path)
        loaded = engine.load(path)
        assert loaded["landmarks"].equals(study["landmarks"])
        return loaded

    return {
        **{f"pin {n}": lambda: engine.pin(study, specimen_id, column, xy) for n in range(4)},
        "unpin": lambda: engine.unpin(study, specimen_id, column if flag else None),
        "reseat": lambda: engine.reseat(study, specimen_id, column, xy),
        "mirror": lambda: engine.set_mirrored(study, specimen_id, flag),
        "exclude": lambda: engine.set_excluded(study, specimen_id, flag),
        "absent": lambda: engine.set_absent(study, specimen_id, part, flag),
        "unobserved": lambda: engine.set_unobserved(study, specimen_id, column, last, flag),
        "name": lambda: engine.name_landmark(study, "ab"[flag], mean[column] + 0.01),
        "rebuild": lambda: engine.rebuild(study, n_landmarks=int(rng.integers(30, 80))),
        "method": lambda: engine.rebuild(study, method="auto" if flag else "equal-spacing"),
        "subset": lambda: engine.subset(study, [*ids[:4], *rng.permutation(ids[4:])[1:]]),
        "add": lambda: engine.add_specimens(study, make_multipart_outlines(2, step, f"n{step}_")),
        "reopen": save_and_load,
    }


@pytest.mark.parametrize("seed", range(4))
def test_random_edit_sequence_keeps_invariants(seed, tmp_path):
    rng = np.random.default_rng(seed)
    study = get_multipart_study()
    action_counts = Counter()
    for step in range(20):
        choices = make_actions(study, rng, step, tmp_path / "study.nc")
        before = study.copy(deep=True)
        action = str(rng.choice(list(choices)))
        try:
            after = choices[action]()
        except engine.InputError as error:
            assert any(reason in str(error) for reason in EXPECTED_ERRORS), (action, error)
            continue
        assert_studies_identical(study, before)
        check_study(after, min_step=0.005)
        check_pins(after)
        if action.split()[0] not in ("pin", "unpin", "reseat", "mirror", "name"):
            assert get_pins(after) == get_pins(study), action
        study = after
        action_counts[action] += 1
    assert action_counts.total() >= 12
