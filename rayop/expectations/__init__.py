"""Writes that the cache has yet to show."""

from rayop.expectations.ledger import TIMEOUT, Expectation, Expectations

__all__ = ["TIMEOUT", "Expectation", "Expectations"]
