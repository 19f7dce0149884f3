"""Random edits, undo, redo, rebuild, save and load, against a plain list of whole studies."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

import engine
from pdmwidgets.state import undo
from pdmwidgets.state.workspace import Workspace
from tests.support.panels import use_pickle_codec

INDICES = st.integers(0, 5)
FRACTIONS = st.floats(0, 0.99)
FLAGS = st.booleans()


def assert_same_study(first, second):
    assert engine.options(first) == engine.options(second)
    assert first["edits"].to_dataset().equals(second["edits"].to_dataset())
    for name in ("specimen", "points", "present", "pinned", "mirrored"):
        np.testing.assert_array_equal(first["landmarks"][name], second["landmarks"][name])
    np.testing.assert_allclose(first["model"]["variance"], second["model"]["variance"], atol=1e-12)


class WorkspaceMachine(RuleBasedStateMachine):
    def __init__(self, study, final_studies):
        super().__init__()
        self.final_studies = final_studies
        self.directory = tempfile.mkdtemp(dir=".")
        self.workspace = Workspace(study, Path(self.directory, "0.nc"))
        self.studies = [study]
        self.index = 0

    def apply_edit(self, name, *arguments, **options):
        try:
            expected = getattr(engine, name)(self.studies[self.index], *arguments, **options)
        except engine.InputError:
            with pytest.raises(engine.InputError):
                getattr(self.workspace, name)(*arguments, **options)
            return
        getattr(self.workspace, name)(*arguments, **options)
        self.studies[self.index + 1 :] = [expected]
        self.index += 1

    def get_landmark_index(self, fraction):
        return int(fraction * self.workspace.model.sizes["landmark"])

    @rule(
        specimen_index=INDICES,
        landmark_fraction=FRACTIONS,
        arc_fraction=FRACTIONS,
        method_name=st.sampled_from(["pin", "reseat"]),
    )
    def drag_landmark(self, specimen_index, landmark_fraction, arc_fraction, method_name):
        outline = engine.get_outline(
            self.workspace.study, self.workspace.ids[specimen_index], "membrane"
        )
        self.apply_edit(
            method_name,
            self.workspace.ids[specimen_index],
            self.get_landmark_index(landmark_fraction),
            outline[int(arc_fraction * len(outline))],
        )

    @rule(
        specimen_index=INDICES,
        method_name=st.sampled_from(["set_mirrored", "set_excluded"]),
        flag=FLAGS,
    )
    def set_flag(self, specimen_index, method_name, flag):
        self.apply_edit(method_name, self.workspace.ids[specimen_index], flag)

    @rule(specimen_index=INDICES)
    def unpin_specimen(self, specimen_index):
        self.apply_edit("unpin", self.workspace.ids[specimen_index])

    @rule(specimen_index=INDICES, flag=FLAGS)
    def set_absent(self, specimen_index, flag):
        self.apply_edit("set_absent", self.workspace.ids[specimen_index], "lumen", flag)

    @rule(specimen_index=INDICES, landmark_fraction=FRACTIONS, flag=FLAGS)
    def set_unobserved(self, specimen_index, landmark_fraction, flag):
        self.apply_edit(
            "set_unobserved",
            self.workspace.ids[specimen_index],
            self.get_landmark_index(landmark_fraction),
            None,
            flag,
        )

    @rule(landmark_fraction=FRACTIONS, remove=FLAGS)
    def edit_named_landmark(self, landmark_fraction, remove):
        xy = self.workspace.model["mean_shape"].values[self.get_landmark_index(landmark_fraction)]
        if remove:
            self.apply_edit("remove_named", "tip")
        else:
            self.apply_edit("name_landmark", "tip", xy)

    @rule(count=st.sampled_from([20, 24]))
    def rebuild_study(self, count):
        self.apply_edit("rebuild", n_landmarks=count)

    @rule(step_count=st.integers(1, 3))
    def undo_steps(self, step_count):
        for _ in range(step_count):
            self.workspace.undo()
        self.index = max(self.index - step_count, 0)

    @rule()
    def redo_step(self):
        self.workspace.redo()
        self.index = min(self.index + 1, len(self.studies) - 1)

    @rule(name=st.integers(0, 1))
    def save_study(self, name):
        self.workspace.save(Path(self.directory, f"{name}.nc"), overwrite=True)

    @rule()
    def load_study(self):
        self.workspace = Workspace(self.workspace.storage.path)
        self.studies = [self.studies[self.index]]
        self.index = 0

    @invariant()
    def check_agreement(self):
        assert_same_study(self.workspace.study, self.studies[self.index])
        assert not self.workspace.storage.unsaved

    def teardown(self):
        assert_same_study(engine.load(self.workspace.storage.path), self.studies[self.index])
        self.final_studies.append(self.workspace.study)


def run_sessions():
    """Run the state machine, and return the last study of each session."""
    final_studies = []
    study = engine.build(engine.datasets.capillaries(8), 24)
    session_settings = settings(
        max_examples=4,
        stateful_step_count=14,
        suppress_health_check=list(HealthCheck),
        phases=[Phase.generate],
        report_multiple_bugs=False,
    )
    with use_pickle_codec():
        run_state_machine_as_test(
            lambda: WorkspaceMachine(study, final_studies), settings=session_settings
        )
    return final_studies


def test_random_sessions_agree_with_the_engine(monkeypatch):
    monkeypatch.setattr(undo, "MAX_CACHED_STEP_COUNT", 1)
    final_studies = run_sessions()
    assert any(study["edits"].variables for study in final_studies)
    for index, study in enumerate(final_studies):
        engine.save(study, f"{index}.nc")
        workspace = Workspace(f"{index}.nc")
        assert_same_study(workspace.study, study)
        assert_same_study(engine.with_edits(workspace.study, workspace.study["edits"]), study)


def test_random_sessions_fail_when_the_workspace_rejects_edits(monkeypatch):
    def reject_edit(*arguments):
        raise engine.InputError("rejected")

    monkeypatch.setattr(Workspace, "_apply_edit", reject_edit)
    with pytest.raises(engine.InputError, match="rejected"):
        run_sessions()
