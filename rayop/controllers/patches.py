"""Three-way merge patches: what we want, what is there, and which fields we set last time."""

from typing import Any

from rayop.kube.meta import Json


def covers(live: Any, wanted: Any) -> bool:
    """Whether `live` has all of `wanted`. It may have more: the server's defaults, and other people's keys."""
    if isinstance(wanted, dict):
        return isinstance(live, dict | None) and all(covers((live or {}).get(key), wanted[key]) for key in wanted)
    if isinstance(wanted, list):
        return isinstance(live, list | None) and len(live or ()) == len(wanted) and all(map(covers, live or (), wanted))
    # The server leaves out most empty values.
    return bool(live == wanted or (not wanted and live is None))


def outline(value: Json) -> Json:
    """The keys of nested maps, without their values. A list is one field, as it is to a merge patch."""
    return {key: outline(item) if isinstance(item, dict) else {} for key, item in value.items()}


def merge_patch(live: Json, wanted: Json, previous: Json) -> Json:
    """Set everything in `wanted`, and remove what the `previous` outline has beyond it."""
    patch = dict(wanted)
    for key in previous.keys() & live.keys():
        if not isinstance(live[key], dict):
            patch.setdefault(key, None)
        elif key in wanted:
            patch[key] = merge_patch(live[key], wanted[key], previous[key]) if wanted[key] is not None else None
        else:
            only_ours = live[key].keys() <= previous[key].keys()
            patch[key] = None if only_ours else merge_patch(live[key], {}, previous[key])
    return patch
