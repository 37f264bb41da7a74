"""python -m sandbox: a local Kubernetes made of real parts."""

import argparse
import os
import sys

from rayop.api.crds import crds
from sandbox import lifecycle, operator_image, state, tools
from sandbox.cache import say
from sandbox.shell import SandboxError


def _fetch_for_tests(args: argparse.Namespace) -> None:
    """A node's network has no route out, so what only tests and benchmarks need is fetched beforehand too."""
    if args.node and args.action is not _demo and not lifecycle.why_no_node():
        tools.fetch_prometheus()
        operator_image.fetch()


def _up(args: argparse.Namespace) -> None:
    _fetch_for_tests(args)
    sandbox = lifecycle.up(node=args.node, manifests=crds())
    say(f"running, with logs in {sandbox.logs}; try `python -m sandbox exec -- kubectl get nodes`")


def _down(_: argparse.Namespace) -> None:
    lifecycle.down()


def _exec(args: argparse.Namespace) -> None:
    if (sandbox := state.running()) is None:
        raise SandboxError("not running; start it with `python -m sandbox up`")
    command = sandbox.inside(args.command)
    os.execvpe(command[0], command, sandbox.environment())


def _run(args: argparse.Namespace) -> None:
    _fetch_for_tests(args)
    with lifecycle.start(node=args.node, manifests=crds()) as sandbox:
        sys.exit(sandbox.run(args.command))


def _demo(args: argparse.Namespace) -> None:
    args.command = [sys.executable, "-m", "sandbox.demo"]
    (_exec if state.running() else _run)(args)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m sandbox", description="A local Kubernetes made of real parts.")
    commands = parser.add_subparsers(required=True)
    for name, action, summary in (
        ("up", _up, "start a cluster and leave it running"),
        ("down", _down, "stop that cluster and remove its state"),
        ("exec", _exec, "run a command in that cluster's network"),
        ("run", _run, "start a cluster, run a command in its network, and remove the cluster"),
        ("demo", _demo, "show rayop at work, in the running cluster or a new one"),
    ):
        command = commands.add_parser(name, help=summary, description=summary)
        command.set_defaults(action=action)
        if name in ("up", "run", "demo"):
            command.add_argument("--no-node", dest="node", action="store_false", help="run only the control plane")
        if name in ("exec", "run"):
            command.add_argument("command", nargs="+", help="the command, after --")
    return parser


def main() -> None:
    args = _parser().parse_args()
    try:
        args.action(args)
    except (SandboxError, OSError) as error:
        sys.exit(f"sandbox: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
