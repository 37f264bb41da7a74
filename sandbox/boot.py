"""The parent of a sandbox's programs: with a node, the first process of its namespaces."""

import os
import sys
from pathlib import Path

from sandbox import control_plane, isolation, node, tools
from sandbox.daemons import Daemons
from sandbox.shell import SandboxError
from sandbox.state import Sandbox
from sandbox.supervisor import READY, exit_on_sigterm, follow_owner


def _boot(daemons: Daemons) -> None:
    sandbox = daemons.sandbox
    if sandbox.options.no_node:
        control_plane.start(daemons, "127.0.0.1")
    else:
        isolation.isolate(sandbox)
        node.start_runtime(daemons)
        control_plane.start(daemons, isolation.NODE_IP)
        node.start(daemons)
    control_plane.wait_for_controllers(daemons)


def main(sandbox: Sandbox) -> None:
    os.environ.clear()
    os.environ.update(tools.daemon_environment(), KUBECONFIG=str(sandbox.kubeconfig), HOME=str(sandbox.folder))
    sandbox.logs.mkdir()
    sandbox.files.mkdir()
    daemons = Daemons(sandbox)
    exit_on_sigterm()
    follow_owner()
    try:
        _boot(daemons)
        print(READY, flush=True)
        while True:
            os.wait()  # Containers' shims are orphans, and fall to the first process.
    except SandboxError as error:
        sys.exit(str(error))
    finally:
        daemons.stop()


if __name__ == "__main__":
    main(Sandbox(Path(sys.argv[1])))
