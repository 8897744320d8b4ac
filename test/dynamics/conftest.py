import pytest


@pytest.fixture
def quick_builds(monkeypatch):
    """For tests of what the code computes. Those of the compilers and their flags optimise."""
    monkeypatch.setenv("CC", "cc -O0")
