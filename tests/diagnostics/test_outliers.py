import numpy as np
import pytest

import engine
from engine import datasets
from engine.geometry.planar import to_real


def replace_shape(landmarks, row, points):
    values = landmarks["points"].values.copy()
    values[row] = points
    return landmarks.assign(points=landmarks["points"].copy(data=values))


@pytest.mark.parametrize("make_dataset", [datasets.hands, datasets.ventricles])
@pytest.mark.parametrize("count", [12, 40, 400])
def test_suspects_flags_only_the_cyclic_mismatch(make_dataset, count):
    clean = make_dataset(count, truth=True)
    assert not engine.suspects(clean)["doubtful"].any()
    points = clean["points"].values[5]
    result = engine.suspects(replace_shape(clean, 5, np.roll(points, len(points) // 8, axis=0)))
    assert result["specimen"][0] == clean["specimen"][5]
    assert result["doubtful"].values.tolist() == [True] + [False] * (count - 1)
    assert "unlike the other shapes" in result["reason"].values[0]
    assert (np.diff(result["suspicion"]) <= 0).all()


def test_suspects_locates_clustered_landmarks():
    clean = datasets.ventricles(40, truth=True)
    points = clean["points"].values[3]
    index = np.arange(len(points))
    warped_index = np.interp(index, [0, 40, 50, 70, len(points)], [0, 40, 42, 70, len(points)])
    moved = np.column_stack([np.interp(warped_index, index, axis) for axis in points.T])
    first = engine.suspects(replace_shape(clean, 3, moved)).isel(specimen=0)
    assert first["specimen"] == "ventricle_04"
    assert "bunched" in first["reason"].item()
    assert "after outline_40" in first["reason"].item()


def test_suspects_reports_a_note():
    notes = [""] * 17 + ["touches the edge of the image"]
    landmarks = datasets.hands(truth=True).assign_coords(note=("specimen", notes))
    result = engine.suspects(landmarks)
    assert "hand_18" in result["specimen"][:3]
    assert result["reason"].sel(specimen="hand_18") == notes[-1]


def test_suspects_with_identical_shapes_scores_zero():
    one = datasets.hands(1, truth=True)["points"].values
    result = engine.suspects(engine.as_landmarks(np.repeat(one, 3, axis=0), kind="closed"))
    assert not result["suspicion"].any()


def test_suspects_with_symmetric_shapes_reports_ambiguity():
    rng = np.random.default_rng(0)
    ring = np.exp(2j * np.pi * np.arange(32) / 32)
    ovals = ring + rng.uniform(0.2, 0.4, (20, 1)) * ring.conj()
    landmarks = engine.as_landmarks(np.stack([ovals.real, ovals.imag], axis=-1), kind="closed")
    assert engine.suspects(landmarks)["reason"].str.contains("ambiguous.*50%").all()
    assert not engine.suspects(datasets.hands(truth=True))["reason"].str.contains("ambig").any()


def test_suspects_names_a_rarely_absent_part():
    faces = datasets.faces(200)
    is_kept = faces["present"].values.all(axis=1)
    is_kept[rare_index := is_kept.argmin()] = True
    reason = engine.suspects(faces.isel(specimen=is_kept))["reason"]
    assert "without moustache" in reason.sel(specimen=faces["specimen"][rare_index]).item()


@pytest.mark.parametrize("count", [8, 20])
def test_suspects_with_identical_multipart_outlines_scores_zero(count):
    rng = np.random.default_rng(count)
    ring = np.exp(2j * np.pi * np.arange(60) / 60)
    specimens = []
    for _ in range(count):
        factor = rng.uniform(0.5, 2) * np.exp(1j * rng.uniform(-0.3, 0.3))
        outer, inner = (np.roll(radius * ring, rng.integers(60)) * factor for radius in (3, 1))
        specimens.append({"outer": to_real(outer), "inner": to_real(inner)})
    assert not engine.suspects(engine.build(specimens))["suspicion"].any()


def test_suspects_ranks_new_specimens_against_the_model():
    hands = datasets.hands(60, truth=True)
    model = engine.fit_pdm(hands.isel(specimen=slice(40)))
    new = hands.isel(specimen=slice(40, None))
    points = new["points"].values[5]
    new = replace_shape(new, 5, np.roll(points, len(points) // 8, axis=0))
    ranking = engine.suspects(model, new)
    assert ranking["specimen"][0] == new["specimen"][5]
    assert ranking["doubtful"].values.tolist() == [True] + [False] * 19
    alone = engine.suspects(model, new.isel(specimen=5))
    assert alone["suspicion"].item() == pytest.approx(ranking["suspicion"][0].item())
    assert alone["reason"].item() == ranking["reason"][0].item()
