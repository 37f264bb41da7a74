"""What the settings need of the API server, checked once at start."""

import msgspec

from rayop.api import version
from rayop.errors import StartupError
from rayop.kube.client import Client
from rayop.kube.errors import ApiError
from rayop.settings.model import Settings


async def check(client: Client, settings: Settings) -> None:
    if not settings.gates.sidecar_submitter_restart:
        return
    # An older server drops a container's restart rules, and a submitter that failed would then never come back.
    needs = "the gate SidecarSubmitterRestart needs Kubernetes 1.35 or newer"
    try:
        served: str = msgspec.json.decode(await client.request("GET", "/version"))["gitVersion"]
    except ApiError as error:
        raise StartupError(f"{needs}, and the version is unknown ({error.message}): check the API server") from error
    if (version.parse(served) or ()) < (1, 35):
        raise StartupError(f"{needs}, and the server is {served}: turn the gate off")
