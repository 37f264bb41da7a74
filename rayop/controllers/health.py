"""Whether the operator can see the cluster, and what to tell a person when it cannot."""

from collections.abc import Iterator, Sequence
from http import HTTPStatus
from typing import Any

import anyio

from rayop.kube.errors import Unusable
from rayop.kube.informer import Informer
from rayop.kube.kinds import LEASE

STUCK_SECONDS = 120.0  # A restart mends what a retry cannot, such as a kubeconfig that now names another server.


def unready(informers: Sequence[Informer[Any]]) -> str | None:
    waiting = next((informer for informer in informers if not informer.synced), None)
    return f"{waiting.resource.plural} have not been listed yet" if waiting else _outage(informers, 0.0)


def stuck(informers: Sequence[Informer[Any]]) -> str | None:
    return _outage(informers, STUCK_SECONDS)


def _outage(informers: Sequence[Informer[Any]], at_least: float) -> str | None:
    for informer in informers:
        if (outage := informer.outage) and (lasted := anyio.current_time() - outage.since) >= at_least:
            return f"the watch of {informer.resource.plural} has failed for {lasted:.0f} s: {outage.error.message}"
    return None


def explain(group: BaseExceptionGroup[Unusable]) -> str:
    """One line that says what to do about a failure at start."""
    first = next(_leaves(group))
    resource, error = first.resource, first.error
    match error.code:
        case HTTPStatus.NOT_FOUND if resource == LEASE:
            return f"cannot create the lease ({error.message}): set --leader-election-namespace to one that exists"
        case HTTPStatus.NOT_FOUND:
            return f"the CRD {resource.plural}.{resource.group} is not installed: run `rayop crds | kubectl apply -f -`"
        case HTTPStatus.FORBIDDEN:
            return f"{error.message}: grant this in a Role or ClusterRole, or narrow the scope with --watch-namespace"
        case HTTPStatus.UNAUTHORIZED:
            return "the API server refused our credentials: log in again, or check the kubeconfig"
    return f"cannot reach the API server ({error.message}): check that it runs, and the kubeconfig's address"


def _leaves(group: BaseExceptionGroup[Unusable]) -> Iterator[Unusable]:
    for error in group.exceptions:
        yield from _leaves(error) if isinstance(error, BaseExceptionGroup) else [error]
