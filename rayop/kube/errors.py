"""How a call to the API server fails."""

from http import HTTPStatus

import msgspec


class ApiError(Exception):
    """A refusal by the API server or, with code 0, no answer from it."""

    def __init__(self, code: int, reason: str, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.reason = reason
        self.message = message

    @property
    def unclear(self) -> bool:
        """Whether a write that failed this way may have been applied all the same."""
        return self.code == 0 or self.code >= HTTPStatus.INTERNAL_SERVER_ERROR


class Fenced(Exception):
    """A write was withheld because this process may no longer be the leader."""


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
