import pytest


@pytest.fixture(scope="session")
def simulated():
    return True
