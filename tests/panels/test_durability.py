"""Every acknowledged edit stays recoverable, whatever the user and the operating system do."""

import os
import random
import shutil
import subprocess
import sys
import time
from contextlib import nullcontext, suppress
from pathlib import Path

import numpy as np
import pytest

import engine
from engine.io.studies import storage, study_file
from pdmwidgets.panels.workbench import Workbench
from pdmwidgets.state.workspace import Workspace

SPECIMEN_COUNT = 8
LANDMARK_COUNT = 12


@pytest.fixture(scope="module")
def study():
    rng = np.random.default_rng(0)
    points = rng.normal(
        rng.normal(size=(LANDMARK_COUNT, 2)), 0.05, (SPECIMEN_COUNT, LANDMARK_COUNT, 2)
    )
    return engine.build(engine.as_landmarks(points))


def get_pins(study):
    return set(map(tuple, np.argwhere(study["landmarks"]["pinned"].values).tolist()))


class RandomSession:
    """A user with two workspaces on `study.nc`. Each edit pins a landmark that no other pins."""

    def __init__(self, study, seed):
        self.study = study
        self.random = random.Random(seed)
        self.workspaces = [Workspace(study, "study.nc"), Workspace(study, "study.nc")]
        self.free_points = list(np.ndindex(SPECIMEN_COUNT, LANDMARK_COUNT))
        self.acknowledged = set()
        self.pins_by_content = {}

    def pin_landmark(self, index):
        point = self.free_points.pop()
        self.workspaces[index].pin(*point, self.study["landmarks"]["points"].values[point] + 0.01)
        self.acknowledged.add(point)

    def undo_step(self, index):
        workspace = self.workspaces[index]
        before = get_pins(workspace.study)
        is_edit = workspace.history.undo_label == "pin"
        workspace.undo()
        if is_edit:
            self.acknowledged -= before - get_pins(workspace.study)

    def save_workspace(self, index):
        with suppress(engine.ConflictError):
            self.workspaces[index].save(overwrite=self.random.random() < 0.5)

    def rename_file(self, index):
        self.transfer_file(index, os.rename)

    def copy_file(self, index):
        self.transfer_file(index, shutil.copy)

    def transfer_file(self, index, transfer):
        engine.wait_for_writes()
        workspace = self.workspaces[index]
        status = workspace.storage.status()
        assert not status.startswith("Saving")
        if Path("study.nc").exists():
            target = f"copy-{self.random.getrandbits(32)}.nc"
            transfer("study.nc", target)
            if status.startswith("Saved"):
                assert self.read_pins(Path(target)) == get_pins(workspace.study)

    def reopen_file(self, index):
        if Path("study.nc").exists():
            self.workspaces[index] = Workspace("study.nc")

    def rerun_cell(self, index):
        self.workspaces[index] = Workspace(self.study, "study.nc")

    def rerun_save(self, index):
        engine.save(self.study, "study.nc")

    def start_again(self, index):
        self.workspaces[index].replace(self.study)

    def restore_copy(self, index):
        offer = self.workspaces[index].storage.offer
        if offer is not None and offer.exists():
            self.workspaces[index].restore()

    def export_file(self, index):
        bench = Workbench(self.workspaces[index])
        bench.export(self.random.choice(["study.nc", "landmarks.csv"]))
        bench.close()

    def read_pins(self, path):
        content = b"".join(file.read_bytes() for file in sorted(path.parent.glob(f"{path.name}*")))
        if content not in self.pins_by_content:
            self.pins_by_content[content] = get_pins(engine.load(path))
        return self.pins_by_content[content]

    def check_recoverable(self):
        engine.wait_for_writes()
        stored = set().union(*map(self.read_pins, Path().rglob("*.nc")))
        assert self.acknowledged <= stored, "an acknowledged edit is in no file"

    def run_actions(self):
        actions = [
            self.undo_step,
            self.save_workspace,
            self.rename_file,
            self.copy_file,
            self.reopen_file,
            self.rerun_cell,
        ]
        actions += [self.rerun_save, self.start_again, self.restore_copy, self.export_file]
        self.random.shuffle(actions)
        for action in actions:
            # The edit's background write is still pending when the action starts.
            self.pin_landmark(self.random.randrange(2))
            action(self.random.randrange(2))
            self.check_recoverable()


@pytest.mark.parametrize("seed", range(int(os.environ.get("PDMWIDGETS_SESSION_COUNT", 2))))
@pytest.mark.usefixtures("pickle_codec")
def test_random_session_keeps_every_acknowledged_edit(study, seed):
    RandomSession(study, seed).run_actions()


@pytest.mark.usefixtures("pickle_codec")
def test_random_session_without_backups_fails(study, monkeypatch):
    monkeypatch.setattr(storage, "keep_backup", lambda *_: nullcontext())
    with pytest.raises(AssertionError, match="in no file"):
        RandomSession(study, 0).run_actions()


@pytest.mark.usefixtures("pickle_codec")
def test_random_session_without_autosave_fails(study, monkeypatch):
    monkeypatch.setattr(study_file, "schedule_write", lambda *_: None)
    with pytest.raises(AssertionError, match=r"Saving|in no file"):
        RandomSession(study, 0).run_actions()


EDITOR_SCRIPT = """
import os, sys, time, warnings
import numpy as np
import engine, pdmwidgets

warnings.simplefilter("ignore")
engine.load("study.nc")
while line := sys.stdin.readline():
    # Forking avoids repeating the imports in each trial.
    if pid := os.fork():
        os.waitpid(pid, 0)
        print("ended", flush=True)
        continue
    workspace = pdmwidgets.Workspace("study.nc")
    print(os.getpid(), flush=True)
    for point in np.argwhere(~workspace.study["landmarks"]["pinned"].values).tolist():
        workspace.pin(*point, workspace.study["landmarks"]["points"].values[tuple(point)] + 0.01)
        os.write(1, b"pinned\\n")
        if line == "exit\\n":
            sys.exit()
        workspace.save() if line == "save\\n" else time.sleep(0.2)
"""


@pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")
def test_process_killed_at_random_moments_leaves_the_old_or_the_new_state(study):
    engine.save(study, "study.nc")
    rng = random.Random(0)
    environment = os.environ | {"PYTHONPATH": str(Path(engine.__file__).parents[1])}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    pin_count = 0
    with subprocess.Popen(
        [sys.executable, "-c", EDITOR_SCRIPT], env=environment, **pipes
    ) as server:
        trial_count = int(os.environ.get("PDMWIDGETS_SESSION_COUNT", 4))
        for mode in ["save", "autosave"] * trial_count + ["exit"]:
            print(mode, file=server.stdin, flush=True)
            pid = int(server.stdout.readline())
            if mode != "exit":
                time.sleep(rng.uniform(0.02, 1.0))
                os.kill(pid, 9)
            acknowledged_count = pin_count
            while server.stdout.readline() == "pinned\n":
                acknowledged_count += 1
            pin_count = len(get_pins(engine.load("study.nc")))
            assert pin_count - acknowledged_count in (0, 1)
            if pin_count > 60:
                Path("study.nc").unlink()
                engine.save(study, "study.nc")
                pin_count = 0
    assert acknowledged_count > 0
    assert not Path("study.nc.edits").exists()
