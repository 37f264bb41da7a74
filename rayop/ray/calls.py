"""Requests to Ray and their outcomes, as values: a plan lists calls, and finds their readings on a later pass."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, TypeVar

import msgspec

T = TypeVar("T")

_EXCERPT_LENGTH = 1000


class CallFailed(Exception):
    """No usable answer came. The message is fit for a status field."""


@dataclass(frozen=True, slots=True)
class Target:
    """A port of a Ray head, and both ways of reaching it."""

    namespace: str
    address: str  # host:port
    proxied: str  # The same place as the API server names it, such as `services/a:dashboard`.
    token_secret: str | None = None

    @classmethod
    def dashboard(cls, namespace: str, service: str, address: str, token_secret: str | None = None) -> "Target":
        return cls(namespace, address, f"services/{service}:{address.rpartition(':')[2]}", token_secret)

    @classmethod
    def pod(cls, namespace: str, name: str, ip: str, port: int, token_secret: str | None = None) -> "Target":
        return cls(namespace, f"[{ip}]:{port}" if ":" in ip else f"{ip}:{port}", f"pods/{name}:{port}", token_secret)


@dataclass(frozen=True, slots=True)
class Call(Generic[T]):
    target: Target
    method: str
    path: str  # Already percent-encoded.
    decode: Callable[[int, bytes], T]  # From status and body; raises CallFailed. Module-level, so that calls compare.
    body: bytes | None = None
    interval: float | None = None  # Seconds between repeats, at the fastest. None: until it is answered once.
    timeout: float = 5.0
    epoch: Hashable = None  # Never sent. A new value makes it a new call, whose reading postdates the change.

    def reading(self, readings: "Readings", name: str) -> "Reading[T] | None":
        """The reading of this very call, never that of an earlier one under the same name."""
        found = readings.get(name)
        return found if found is not None and found.call == self else None


@dataclass(frozen=True, slots=True)
class Reading(Generic[T]):
    """The outcome of a call's latest request: a value, or else a failure."""

    call: Call[T]
    began: datetime
    value: T | None = None
    failure: str | None = None
    status: int | None = None  # None: no HTTP answer came.
    failing_since: datetime | None = None


Calls = Mapping[str, Call[Any]]
Readings = Mapping[str, Reading[Any]]


def excerpt(body: bytes) -> str:
    """The end of an error body, which is where Ray's tracebacks have the cause."""
    return body[-_EXCERPT_LENGTH:].decode(errors="replace").strip()


def require_success(status: int, body: bytes) -> None:
    if not 200 <= status < 300:
        raise CallFailed(f"HTTP {status}: {excerpt(body)}")


def decode_json(decoder: msgspec.json.Decoder[T], status: int, body: bytes) -> T:
    require_success(status, body)
    try:
        return decoder.decode(body)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise CallFailed(f"the answer is not Ray's: {error}") from None


@dataclass(frozen=True, slots=True)
class Verdict:
    """Ray's last word on a change: asking again would get the same answer."""

    refusal: str | None = None  # None: accepted.
