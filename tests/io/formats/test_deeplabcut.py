"""DeepLabCut tables."""

import numpy as np
import pandas as pd
import pytest

import engine
from engine.core.errors import InputWarning
from tests.support.shapes import WING_NAMES, assert_points, get_values, make_wings

pytestmark = pytest.mark.filterwarnings("error::engine.InputWarning")

WINGS = make_wings()


def make_deeplabcut_frame(values, index, individuals=None, coords="xy"):
    levels = {"scorer": ["me"], "individuals": individuals, "bodyparts": WING_NAMES}
    levels = {name: item for name, item in levels.items() if item} | {"coords": list(coords)}
    columns = pd.MultiIndex.from_product(levels.values(), names=list(levels))
    return pd.DataFrame(np.reshape(values, (len(index), -1)), index, columns)


@pytest.mark.parametrize(
    "index",
    [
        [f"labeled-data\\clip\\img{number}.png" for number in range(4)],
        pd.MultiIndex.from_tuples(
            [("labeled-data", "clip", f"img{number}.png") for number in range(4)]
        ),
    ],
)
def test_read_deeplabcut_labels_give_named_landmarks(write_input, index):
    expected = WINGS.copy()
    expected[1, 2] = np.nan
    frame = make_deeplabcut_frame(expected, index)
    for source in (write_input("CollectedData_me.csv", frame.to_csv()), frame):
        landmarks = engine.read(source)
        assert_points(landmarks, expected)
        assert get_values(landmarks) == ["img0", "img1", "img2", "img3"]
        assert get_values(landmarks, "landmark") == WING_NAMES
        assert landmarks.attrs == {"units": "pixels", "y_axis": "down"}
        assert landmarks["present"].all()


def test_read_deeplabcut_individuals_are_specimens(write_input):
    values = WINGS.copy()
    values[3] = np.nan
    frame = make_deeplabcut_frame(values, ["a/img0.png", "b/img0.png"], ["fly1", "fly2"])
    frame["me", "single", "corner", "x"] = frame["me", "single", "corner", "y"] = 7
    with pytest.warns(InputWarning, match="'corner' left out(.|\n)*1 specimen with no points"):
        landmarks = engine.read(write_input("a.csv", frame.to_csv()))
    assert get_values(landmarks) == ["a/img0_fly1", "a/img0_fly2", "b/img0_fly1"]
    assert get_values(landmarks, "individual") == ["fly1", "fly2", "fly1"]
    assert_points(landmarks, WINGS[:3])


def test_read_deeplabcut_unlikely_predictions_are_unobserved(write_input):
    values = np.concatenate([WINGS, np.full((4, 5, 1), 0.9)], axis=2)
    values[2, 1, 2] = 0.1
    path = write_input(
        "a.csv", make_deeplabcut_frame(values, range(4), coords=["x", "y", "likelihood"]).to_csv()
    )
    with pytest.warns(InputWarning, match="'2': points below min_likelihood"):
        landmarks = engine.read(path)
    assert_points(landmarks, np.where(values[..., 2:] > 0.5, WINGS, np.nan))
    assert_points(engine.read(path, min_likelihood=0), WINGS)
