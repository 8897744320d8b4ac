import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

os.environ.setdefault("MPLBACKEND", "Agg")
# A shell's background job ignores Ctrl-C, and the processes that the tests start would too.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def test_data():
    """The folder with other people's robots/ and logs/, which are no part of this project."""
    folder = os.environ.get("LAGRANGE_TEST_DATA")
    if not folder:
        pytest.skip("LAGRANGE_TEST_DATA is not set")
    return Path(folder)


@pytest.fixture
def no_tracing(monkeypatch):
    """The kernel runs in NumPy, as it does for a large robot. For a few steps, that is quicker."""
    monkeypatch.setattr("lagrange_control.tracing.dynamics.MOST_BODIES", 0)


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Compiled models stay out of the user's cache. The workers of one run share theirs."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LAGRANGE_CACHE_DIR", str(folder))
        yield
