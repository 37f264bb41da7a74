"""Ray Serve's REST API on the dashboard, and the health check of its HTTP proxy."""

from collections.abc import Hashable

import msgspec

from rayop.kube.meta import Json
from rayop.ray.calls import Call, Target, Verdict, decode_json, excerpt, require_success

_APPLICATIONS = "/api/serve/applications/"


class Deployment(msgspec.Struct, frozen=True):
    status: str
    message: str = ""


class Application(msgspec.Struct, frozen=True):
    status: str
    message: str = ""
    deployments: dict[str, Deployment] = {}


class ServeDetails(msgspec.Struct, frozen=True):
    applications: dict[str, Application]
    target_capacity: float | None = None


_SERVE_DETAILS = msgspec.json.Decoder(ServeDetails)


def get_applications(target: Target, epoch: Hashable = None) -> Call[ServeDetails]:
    """Follow the applications that came from a config, leaving out those that `serve.run` started."""
    return Call(target, "GET", f"{_APPLICATIONS}?api_type=declarative", _decode_details, interval=1.0, epoch=epoch)


def put_applications(target: Target, config: Json, epoch: Hashable = None) -> Call[Verdict]:
    """The first one on a cluster starts Serve before it answers, hence the long timeout."""
    return Call(target, "PUT", _APPLICATIONS, _decode_put, msgspec.json.encode(config), timeout=60.0, epoch=epoch)


def check_proxy(target: Target, epoch: Hashable = None) -> Call[bool]:
    """Follow whether one pod's Serve proxy takes traffic. Silence is a failure, and any answer but 200 is False."""
    return Call(target, "GET", "/-/healthz", _decode_health, interval=1.0, timeout=2.0, epoch=epoch)


def _decode_details(status: int, body: bytes) -> ServeDetails:
    return decode_json(_SERVE_DETAILS, status, body)


def _decode_put(status: int, body: bytes) -> Verdict:
    if status in (400, 413):
        return Verdict(excerpt(body))
    require_success(status, body)
    return Verdict()


def _decode_health(status: int, body: bytes) -> bool:
    return status == 200
