"""Build the wheel, install it in a clean environment outside the checkout, and test it there.

    python tests/install/check_wheel.py            run the first tutorial
    python tests/install/check_wheel.py --git      install the last commit by its git URL, with pip
    python tests/install/check_wheel.py --browser  also check that the panels draw
    python tests/install/check_wheel.py --lowest   all tests but the browser's, on the oldest
                                                   dependencies that pyproject.toml allows

It needs only Python and the package index.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import venv
import zipfile
from pathlib import Path

PROJECT_ROOT = Path(__file__).resolve().parents[2]
PACKAGES = ("engine", "pdmwidgets")
#: What the tests read. The packages are left out, so that only the installed ones can be imported.
COPIED_PATHS = (
    "benchmarks",
    "binder",
    "docs",
    "tests",
    "tutorials",
    "conftest.py",
    "pyproject.toml",
    "README.md",
)
TUTORIAL_TESTS = "tests/tutorials/test_notebooks.py"
BROWSER_TUTORIAL_TESTS = "tests/tutorials/test_in_browser.py"
FIRST_TUTORIAL = "01-outlines-to-model"
INSTALLATION_CHECK_SCRIPT = """
import importlib.metadata, sys
import engine, pdmwidgets
assert all(package.__file__.startswith(sys.prefix) for package in (engine, pdmwidgets))
assert importlib.metadata.version("pdmwidgets") == engine.__version__
"""


class VirtualEnvironment:
    """A new virtual environment in `directory`, with a working directory beside it."""

    def __init__(self, directory):
        venv_directory = directory / "venv"
        venv.create(venv_directory, with_pip=True, symlinks=os.name != "nt")
        self.script_directory = venv_directory / ("Scripts" if os.name == "nt" else "bin")
        self.working_directory = directory / "work"
        self.working_directory.mkdir()
        self.variables = {
            **{name: value for name, value in os.environ.items() if name != "PYTHONPATH"},
            "PATH": f"{self.script_directory}{os.pathsep}{os.environ['PATH']}",
            # uv installs no bytecode, so without a cache every process would compile its imports.
            "PYTHONDONTWRITEBYTECODE": "",
            "VIRTUAL_ENV": str(venv_directory),
            "JUPYTER_DATA_DIR": str(directory / "jupyter"),
        }

    def run_python(self, *arguments):
        command = [self.script_directory / "python", *arguments]
        if subprocess.call(command, cwd=self.working_directory, env=self.variables):
            sys.exit(f"Failed: python {' '.join(map(str, arguments))}")

    def install_with_pip(self, *requirements):
        self.run_python("-m", "pip", "install", "--quiet", *requirements)

    def run_uv(self, *arguments):
        self.run_python("-m", "uv", "--quiet", *arguments)


def find_missing_files(wheel_path):
    """Return the packages' files, static ones included, that the wheel lacks."""
    expected = {
        path.relative_to(PROJECT_ROOT).as_posix()
        for package in PACKAGES
        for path in (PROJECT_ROOT / package).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    with zipfile.ZipFile(wheel_path) as archive:
        return sorted(expected - set(archive.namelist()))


def build_wheel(environment):
    """Build the wheel from the source distribution, which checks both, and return its path."""
    environment.run_uv("build", "--out-dir", "dist", PROJECT_ROOT)
    (wheel_path,) = (environment.working_directory / "dist").glob("*.whl")
    if missing_files := find_missing_files(wheel_path):
        sys.exit(f"The wheel lacks {', '.join(missing_files)}.")
    return wheel_path


def install_project(environment, options):
    """Install the project from the source that `options` name, and what its tests need."""
    test_requirements = ["pytest", "hypothesis"]
    if options.browser:
        test_requirements += ["playwright", "voila"]
    if options.git:
        # Older versions of pip need a host in a file URL.
        url = PROJECT_ROOT.as_uri().replace("://", "://localhost", 1)
        environment.install_with_pip(f"pdmwidgets[tutorials] @ git+{url}", *test_requirements)
        return
    environment.install_with_pip("uv")
    wheel_path = build_wheel(environment)
    if options.lowest:
        declared = ["--requirements", PROJECT_ROOT / "pyproject.toml", "--extra", "test"]
        environment.run_uv("pip", "install", "--resolution", "lowest-direct", *declared)
        environment.run_uv("pip", "install", "--no-deps", "--reinstall", wheel_path)
    else:
        requirement = f"pdmwidgets[tutorials] @ {wheel_path.as_uri()}"
        environment.run_uv("pip", "install", requirement, *test_requirements)


def copy_test_files(destination):
    """Copy `COPIED_PATHS` from the checkout to `destination`."""
    for name in COPIED_PATHS:
        source = PROJECT_ROOT / name
        if source.is_dir():
            shutil.copytree(
                source, destination / name, ignore=shutil.ignore_patterns("__pycache__")
            )
        else:
            shutil.copy(source, destination / name)


def select_tests(options):
    """Return the arguments of pytest for `options`."""
    if options.lowest:
        arguments = ["tests", "-n", "2", "--dist", "loadfile"]
        if not options.browser:
            arguments += ["--ignore=tests/browser", f"--ignore={BROWSER_TUTORIAL_TESTS}"]
        return arguments
    if options.browser:
        selection = f"{FIRST_TUTORIAL} or {Path(BROWSER_TUTORIAL_TESTS).name}"
        return [TUTORIAL_TESTS, BROWSER_TUTORIAL_TESTS, "-k", selection]
    return [TUTORIAL_TESTS, "-k", FIRST_TUTORIAL]


def parse_arguments():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--git", action="store_true")
    source.add_argument("--lowest", action="store_true")
    parser.add_argument("--browser", action="store_true")
    parser.add_argument(
        "--keep", type=Path, metavar="DIRECTORY", help="work in this new directory, and keep it"
    )
    return parser.parse_args()


def check_installation(options):
    """Install the project in a new environment and test it. Exit with a message on failure."""
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = (options.keep or Path(temporary_directory) / "check").resolve()
        directory.mkdir()
        environment = VirtualEnvironment(directory)
        install_project(environment, options)
        copy_test_files(environment.working_directory)
        environment.run_python("-c", INSTALLATION_CHECK_SCRIPT)
        environment.run_python("-m", "pytest", "--quiet", *select_tests(options))
    print("The installed package works.")


if __name__ == "__main__":
    check_installation(parse_arguments())
