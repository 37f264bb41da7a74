"""Prometheus series, traces, logs and the health endpoints."""

import prometheus_client

# Go exporters have no `_created` twin of each series, and no dashboard reads one.
prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]
