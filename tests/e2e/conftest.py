import os
from pathlib import Path

import pytest

from sandbox import lifecycle, state


@pytest.fixture(scope="session")
def simulated():
    return False


@pytest.fixture(scope="module")
def kubeconfig(request):
    if given := os.environ.get("RAYOP_E2E_KUBECONFIG"):
        return Path(given)
    if state.VARIABLE not in os.environ:
        pytest.skip(lifecycle.why_no_node() or "real Ray needs the sandbox's node: use ./dev test")
    sandbox = request.getfixturevalue("sandbox")
    if sandbox.options.no_node:
        pytest.skip(sandbox.options.no_node)
    return sandbox.kubeconfig
