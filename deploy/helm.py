"""Renders the chart with the sandbox's Helm."""

import json
from pathlib import Path

from rayop import yamltext
from rayop.kube.meta import Json
from sandbox import tools
from sandbox.shell import call

CHART = Path(__file__).with_name("chart")


def helm(*args: str, values: Json) -> str:
    tools.fetch_control_plane()
    return call(tools.CONTROL_PLANE / "bin/helm", *args, "--values=-", stdin=json.dumps(values))


def template(namespace: str, values: Json, release: str = "rayop") -> str:
    return helm("template", release, str(CHART), f"--namespace={namespace}", values=values)


def render(namespace: str, values: Json, release: str = "rayop") -> list[Json]:
    return yamltext.load_all(template(namespace, values, release))
