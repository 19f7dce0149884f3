import pytest
from hypothesis import settings

pytest.register_assert_rewrite("tests.support")

from tests.support.real_data import DATA_DIRECTORY  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("realdata") and not DATA_DIRECTORY.is_dir():
        pytest.skip("the real data is missing: set PDMWIDGETS_DATA (see docs/benchmarks/data.md)")
