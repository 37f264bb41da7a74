"""Series about calls to Ray's HTTP APIs."""

from prometheus_client import Counter

POLL_FAILURES = Counter("rayop_ray_poll_failures_total", "Requests to Ray that got no usable answer.")
