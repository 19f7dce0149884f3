from pathlib import Path

import pandas as pd
import pytest

import engine
from pdmwidgets.panels.workbench import Workbench
from pdmwidgets.state.workspace import Workspace
from tests.support.panels import add_pin, count_pins, list_files, load_excluded_ids


def add_covariates(study, **columns):
    table = pd.DataFrame({"id": study["refined"]["specimen"], **columns})
    return engine.add_covariates(study, table)


def test_edit_and_undo_update_the_file(hands):
    workspace = Workspace(hands, "hands.nc")
    add_pin(workspace)
    add_pin(workspace, specimen_index=1)
    assert count_pins(engine.load("hands.nc")) == 2
    workspace.undo()
    assert count_pins(engine.load("hands.nc")) == 1
    assert workspace.storage.status() == "Saved in hands.nc"


def test_rerun_resumes_from_the_file(hands):
    add_pin(Workspace(hands, "hands.nc"))
    resumed = Workspace(engine.build(engine.datasets.hands(12), 48), "hands.nc")
    resumed.undo()
    assert (count_pins(resumed.study), count_pins(resumed.given)) == (1, 0)
    assert count_pins(engine.load("hands.nc")) == 1


def test_engine_save_of_the_same_study_causes_no_conflict(hands):
    workspace = Workspace(hands, "hands.nc")
    add_pin(workspace)
    engine.save(workspace.study, "hands.nc")
    add_pin(workspace, specimen_index=1)
    assert count_pins(engine.load("hands.nc")) == 2


def test_rerun_takes_covariates_from_the_cell_and_edits_from_the_file(hands):
    workspace = Workspace(add_covariates(hands, group=["old"] * 12), "hands.nc")
    workspace.set_excluded("hand_01")
    workspace.replace(add_covariates(workspace.study, age=range(12)))
    workspace.rebuild(n_landmarks=32)
    assert list_files() == ["hands.nc"]
    outlines = engine.datasets.hands(12).assign_coords(group=("specimen", ["new"] * 12))
    cell_study = engine.build(outlines.assign_attrs(units="cm"), 48)
    with pytest.warns(engine.InputWarning, match=r"hands.replaced-1.nc"):
        workspace = Workspace(cell_study, "hands.nc")
    for study in (workspace.study, engine.load("hands.nc"), engine.rebuild(workspace.study)):
        assert study["model"]["group"].values.tolist() == ["new"] * 11
        assert study["model"]["age"].values.tolist() == list(range(1, 12))
        assert study["model"].sizes["landmark"] == 32
        assert study["landmarks"].attrs["units"] == "cm"
    assert engine.load("hands.replaced-1.nc")["model"]["group"].values[0] == "old"
    content = Path("hands.nc").read_bytes()
    Workspace(cell_study, "hands.nc")
    assert list_files() == ["hands.nc", "hands.replaced-1.nc"]
    assert Path("hands.nc").read_bytes() == content


def test_rerun_keeps_the_covariates_of_added_specimens(hands):
    added = engine.datasets.hands(1, seed=1).assign_coords(specimen=["x"], age=("specimen", [70]))
    workspace = Workspace(hands, "hands.nc")
    workspace.replace(engine.add_specimens(hands, added))
    model = Workspace(add_covariates(hands, age=range(12), sex=["f"] * 12), "hands.nc").model
    assert model["age"].values.tolist() == [*range(12), 70]
    assert model["sex"].values.tolist() == ["f"] * 12 + [""]


def test_start_again_keeps_a_backup_and_can_be_undone(hands):
    Workspace(hands, "hands.nc").set_excluded("hand_01")
    bench = Workbench(hands, "hands.nc")
    (button,) = (
        child for child in bench.bar.resume_notice.children if child.description == "Start again"
    )
    button.click()
    assert "kept as hands.replaced-1.nc" in bench.bar.messages.text
    assert load_excluded_ids("hands.nc") == []
    assert load_excluded_ids("hands.replaced-1.nc") == ["hand_01"]
    bench.bar.undo.click()
    assert load_excluded_ids("hands.nc") == ["hand_01"]
    assert list_files() == ["hands.nc", "hands.replaced-1.nc"]
