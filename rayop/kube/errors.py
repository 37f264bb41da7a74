"""How a call to the API server fails."""

from http import HTTPStatus

import msgspec

from rayop.kube.meta import Resource


class ApiError(Exception):
    """A refusal by the API server or, with code 0, no answer from it."""

    def __init__(self, code: int, reason: str, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.reason = reason
        self.message = message

    @property
    def stale(self) -> bool:
        """Whether the object changed, or went, after the read that a write was based on."""
        return self.code in (HTTPStatus.CONFLICT, HTTPStatus.NOT_FOUND)

    @property
    def timed_out(self) -> bool:
        """By our clock or by the server's."""
        return self.reason == "Timeout" or self.code == HTTPStatus.GATEWAY_TIMEOUT

    @property
    def unclear(self) -> bool:
        """Whether a write that failed this way may have been applied all the same."""
        return self.code == 0 or self.code >= HTTPStatus.INTERNAL_SERVER_ERROR


class Fenced(ApiError):
    """A write was withheld because this process may no longer be the leader."""

    def __init__(self) -> None:
        super().__init__(HTTPStatus.LOCKED, "NotLeader", "this process no longer holds the lease")


class Unusable(Exception):
    """The first use of a resource failed in a way that waiting will not mend."""

    CODES = (0, HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND)

    def __init__(self, resource: Resource, error: ApiError) -> None:
        super().__init__(error.message)
        self.resource = resource
        self.error = error


class _Status(msgspec.Struct):
    message: str
    code: int = 0
    reason: str = ""


def refusal(code: int, body: bytes | msgspec.Raw) -> ApiError:
    """Read the Status object of a failed call or of a watch's ERROR event."""
    try:
        status = msgspec.json.decode(body, type=_Status)
    except msgspec.DecodeError:  # Unknown paths and load balancers answer in plain text.
        return ApiError(code, "", f"HTTP {code}: {bytes(body)[:200].decode(errors='replace').strip()}")
    return ApiError(status.code or code, status.reason, status.message)
