"""docs/reliability.md has the commands for the runs that are too long for every day."""

import os

import pytest

_ASKED_FOR_BY = {
    "test_upheavals.py": "FAULTS_SCHEDULES",
    "test_soak.py": "FAULTS_SOAK_MINUTES",
    "test_server_restart.py": "FAULTS_RESTART_SERVER",
}

collect_ignore = [module for module, variable in _ASKED_FOR_BY.items() if not os.environ.get(variable)]


@pytest.fixture(scope="session")
def simulated():
    return True
