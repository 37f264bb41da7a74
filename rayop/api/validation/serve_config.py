"""Validation of `serveConfigV2`. Its problems stop the config from being sent, and nothing else."""

from rayop import yamltext
from rayop.api.base import Problem
from rayop.api.raycluster import RayClusterSpec
from rayop.api.rayservice import RayService
from rayop.api.validation.common import Problems
from rayop.kube.meta import Json

MAX_BYTES = 1_000_000  # A copy is kept in a Secret, which holds 1 MiB.

_FIELD = "spec.serveConfigV2"
_DEFAULT_PORT = 8000


def parse(text: str) -> Json | Problem:
    """The config as Ray is sent it. Ray itself judges what is inside the applications."""
    if len(text.encode()) > MAX_BYTES:
        return Problem(_FIELD, f"is longer than the limit of {MAX_BYTES:,} bytes")
    try:
        config = yamltext.load_mapping(text)
    except yamltext.YamlError as error:
        return Problem(_FIELD, str(error))
    if not config:
        return Problem(_FIELD, "is empty, so there is nothing to serve")
    if not isinstance(config.get("applications"), list):
        return Problem(_FIELD, "needs a list named applications")
    return config


def problems(service: RayService) -> list[Problem]:
    config = parse(service.spec.serve_config_v2)
    return [config] if isinstance(config, Problem) and service.unreadable is None else []


def warnings(service: RayService) -> list[Problem]:
    """For a RayService whose other fields are valid."""
    config = parse(service.spec.serve_config_v2)
    if isinstance(config, Problem):
        return []
    empty = [] if config["applications"] else [Problem(_FIELD, "lists no application, so there is nothing to serve")]
    return [*empty, *_port_warnings(config, service.spec.ray_cluster_config)]


def _port_warnings(config: Json, spec: RayClusterSpec) -> Problems:
    options = config.get("http_options")
    listens = options.get("port", _DEFAULT_PORT) if isinstance(options, dict) else _DEFAULT_PORT
    checked = {"the head": spec.head_group_spec.declared_port("serve") or _DEFAULT_PORT}
    for group in spec.worker_group_specs:
        if port := group.declared_port("serve"):
            checked[f"worker group {group.group_name}"] = port
    for who, port in checked.items():
        if str(port) != str(listens):
            message = f"http_options.port is {listens}, but the health check of {who} uses {port}"
            yield Problem(_FIELD, f"{message}: make it agree with the container port named serve")
