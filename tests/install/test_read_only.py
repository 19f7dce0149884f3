import os
import shutil
import subprocess
import sys

import pytest

import engine

BUILD_SCRIPT = """
import engine
print(engine.__file__, engine.build(engine.datasets.hands(4))["model"].sizes["specimen"])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="uses XDG_CACHE_HOME")
def test_build_with_read_only_installation_caches_kernels_in_user_directory(tmp_path):
    package_directory = tmp_path / "site" / "engine"
    cache_directory = tmp_path / "cache"
    ignore_caches = shutil.ignore_patterns("__pycache__")
    shutil.copytree(engine.__path__[0], package_directory, ignore=ignore_caches)
    # Permissions would not stop root, but a file named like each cache directory does.
    for init_path in package_directory.rglob("__init__.py"):
        init_path.with_name("__pycache__").touch()
    output = subprocess.check_output(
        [sys.executable, "-c", BUILD_SCRIPT],
        cwd=package_directory.parent,
        env=os.environ | {"XDG_CACHE_HOME": str(cache_directory), "NUMBA_CACHE_DIR": ""},
        text=True,
    )
    assert output.split()[-2:] == [str(package_directory / "__init__.py"), "4"]
    assert list(cache_directory.rglob("*.nbi"))
