"""What a node offers to Ray: the `num-cpus`, `num-gpus`, `memory` and `resources` parameters of `ray start`."""

from contextlib import suppress

import msgspec

from rayop.api import quantity
from rayop.api.quantity import Quantity
from rayop.api.raycluster import GroupSpec

_ACCELERATORS = {"aws.amazon.com/neuroncore": "neuron_cores", "google.com/tpu": "TPU"}
_AUTOSCALER_SPELLINGS = ("CPU", "GPU", "memory")


def with_capacity(group: GroupSpec) -> dict[str, str]:
    """The group's parameters, completed from its `resources` and then from its Ray container."""
    resources = group.ray_container.get("resources", {})
    limits, requests = _quantities(resources.get("limits", {})), _quantities(resources.get("requests", {}))
    params = _from_container(limits, requests) | group.ray_start_params | _from_group(_quantities(group.resources))
    return params | _with_accelerator(params.get("resources", "{}"), limits)


def _from_container(limits: dict[str, Quantity], requests: dict[str, Quantity]) -> dict[str, str]:
    amounts = {
        "num-cpus": limits.get("cpu") or requests.get("cpu"),
        "memory": limits.get("memory"),
        "num-gpus": quantity.total(amount for name, amount in limits.items() if quantity.is_gpu(name)),
    }
    return {name: str(amount.ceil()) for name, amount in amounts.items() if amount}


def _from_group(amounts: dict[str, Quantity]) -> dict[str, str]:
    params: dict[str, str] = {}
    custom: dict[str, float] = {}
    # Of several names for one thing, prefer the one that the autoscaler reads, so that it and the node agree.
    for name in sorted(amounts, key=lambda name: (name not in _AUTOSCALER_SPELLINGS, name)):
        if parameter := _parameter_for(name.lower()):
            params.setdefault(parameter, str(amounts[name].ceil()))
        else:
            custom[name] = float(amounts[name])
    return params | ({"resources": _encode(custom)} if custom else {})


def _parameter_for(resource: str) -> str | None:
    return "num-gpus" if quantity.is_gpu(resource) else {"cpu": "num-cpus", "memory": "memory"}.get(resource)


def _with_accelerator(written: str, limits: dict[str, Quantity]) -> dict[str, str]:
    """A new `resources` parameter, if the container has an accelerator and the written one names none."""
    resource = next((name for name in _ACCELERATORS if limits.get(name)), None)
    if resource is None or (custom := _decode(written)) is None or custom.keys() & _ACCELERATORS.values():
        return {}
    return {"resources": _encode(custom | {_ACCELERATORS[resource]: float(limits[resource])})}


def _decode(written: str) -> dict[str, float] | None:
    """Read JSON as users quote it for the shell. None if only the shell can tell what it says."""
    if "$" in written:
        return None
    try:
        return msgspec.json.decode(written.strip("'\"` \n").replace('\\"', '"'), type=dict[str, float])
    except msgspec.DecodeError:
        return None


def _encode(custom: dict[str, float]) -> str:
    numbers = {name: int(amount) if amount.is_integer() else amount for name, amount in custom.items()}
    # Kubernetes expands `$(NAME)` and `$$` even inside the shell's quotes.
    return msgspec.json.encode(numbers, order="sorted").decode().replace("$", "\\u0024")


def _quantities(written: dict[str, str]) -> dict[str, Quantity]:
    """Leaves out what is not a quantity, which validation reports."""
    amounts = {}
    for name, text in written.items():
        with suppress(ValueError):
            amounts[name] = quantity.parse(text)
    return amounts
