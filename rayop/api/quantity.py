"""Kubernetes quantities, such as `500m` and `2Gi`, with exact arithmetic."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import Literal

Notation = Literal["decimal", "binary", "exponent"]

_DECIMAL = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_BINARY = {"Ki": 10, "Mi": 20, "Gi": 30, "Ti": 40, "Pi": 50, "Ei": 60}
_NUMBER = r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)"
PATTERN = rf"^({_NUMBER})([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$"
_NANO = 10**9
_MAX_LENGTH = 64
_MAX_EXPONENT = 100
_MAX_VALUE = 2**63


@dataclass(frozen=True, slots=True)
class Quantity:
    """`str()` gives the canonical form, and zero is false."""

    value: Fraction = Fraction(0)
    notation: Notation = "decimal"

    def __bool__(self) -> bool:
        return bool(self.value)

    def __add__(self, other: "Quantity") -> "Quantity":
        return Quantity(self.value + other.value, self.notation if self else other.notation)

    def __mul__(self, count: int) -> "Quantity":
        return Quantity(self.value * count, self.notation)

    def __float__(self) -> float:
        return float(self.value)

    def ceil(self) -> int:
        return math.ceil(self.value)

    def __str__(self) -> str:
        if not self:
            return "0"
        if self.notation == "binary" and self.value.denominator == 1 and abs(self.value) >= 1024:
            suffix = next((s for s in reversed(_BINARY) if self.value % 2 ** _BINARY[s] == 0), "")
            return f"{self.value // 2 ** _BINARY.get(suffix, 0)}{suffix}"
        suffix = next(s for s in reversed(_DECIMAL) if self.value % Fraction(10) ** _DECIMAL[s] == 0)
        digits = self.value // Fraction(10) ** _DECIMAL[suffix]
        return f"{digits}e{_DECIMAL[suffix]}" if suffix and self.notation == "exponent" else f"{digits}{suffix}"


@lru_cache(maxsize=1024)
def parse(written: str | int | float) -> Quantity:
    """Raises ValueError for anything but a quantity that fits in 64 bits."""
    text = str(written).strip()
    match = re.match(PATTERN, text) if len(text) <= _MAX_LENGTH else None
    if not match:
        raise ValueError(f"{text[:_MAX_LENGTH]!r} is not a quantity such as 2, 500m or 4Gi")
    scale, notation = _scale(match[2] or "")
    value = Fraction(match[1]) * scale
    if abs(value) > _MAX_VALUE:
        raise ValueError(f"{text!r} is above the largest quantity, 8Ei")
    # Like Kubernetes, round away from zero to nine decimal places.
    rounded = Fraction(math.ceil(abs(value) * _NANO), _NANO)
    return Quantity(rounded if value > 0 else -rounded, notation)


def total(quantities: Iterable[Quantity]) -> Quantity:
    """The sum, in the notation of the first quantity that is not zero."""
    return sum(quantities, Quantity())


def _scale(suffix: str) -> tuple[Fraction, Notation]:
    if suffix in _BINARY:
        return Fraction(2 ** _BINARY[suffix]), "binary"
    if suffix in _DECIMAL:
        return Fraction(10) ** _DECIMAL[suffix], "decimal"
    # Beyond these bounds the result is too large, or rounds to 1n, whatever the digits are.
    return Fraction(10) ** max(-_MAX_EXPONENT, min(int(suffix[1:]), _MAX_EXPONENT)), "exponent"


def is_gpu(resource: str) -> bool:
    """Whether a resource name counts GPUs: any vendor's, or an NVIDIA MIG profile."""
    return resource.endswith("gpu") or re.search(r"nvidia\.com/mig-[0-9]+g\.[0-9]+gb$", resource) is not None
