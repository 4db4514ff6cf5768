from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Seeded and quick. No deadline, because a test's first example may compile a kernel.
settings.register_profile(
    "ringwise",
    derandomize=True,
    max_examples=30,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("ringwise")


@pytest.fixture(scope="session")
def data_dir():
    """The public data sets, which lie beside the checkout and are not part of it."""
    path = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not path.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return path
