"""The Grafana dashboard, as rows of panels."""

from rayop.kube.meta import Json

_SOURCE = {"type": "prometheus", "uid": "${datasource}"}
_GRID_WIDTH = 24
_OURS = '{job="$job"}'
_CHOSEN = '{job="$job", namespace=~"$namespace"}'


def _rate(series: str, by: str) -> str:
    return f"sum by ({by}) (rate({series}{_OURS}[$__rate_interval]))"


def _quantile(quantile: float, histogram: str, by: str = "job") -> str:
    return f"histogram_quantile({quantile}, {_rate(f'{histogram}_bucket', f'le, {by}')})"


def _panel(type_: str, title: str, unit: str, queries: dict[str, str], **target: object) -> Json:
    """`queries` are by legend."""
    targets = [
        {"refId": chr(ord("A") + number), "expr": query, "legendFormat": legend, **target}
        for number, (legend, query) in enumerate(queries.items())
    ]
    config = {"defaults": {"unit": unit, "min": 0}, "overrides": []}
    return {"type": type_, "title": title, "datasource": _SOURCE, "fieldConfig": config, "targets": targets}


def _stat(title: str, query: str) -> Json:
    return _panel("stat", title, "none", {title: query}, instant=True) | {"options": {"colorMode": "none"}}


def _graph(title: str, unit: str, queries: dict[str, str], **target: object) -> Json:
    return _panel("timeseries", title, unit, queries, **target)


def _table(title: str, query: str) -> Json:
    hide = {"id": "organize", "options": {"excludeByName": {"Time": True, "Value": True}}}
    return _panel("table", title, "none", {"": query}, instant=True, format="table") | {"transformations": [hide]}


_ROWS = (
    (
        _stat("Leaders", f"sum(leader_election_master_status{_OURS})"),
        _stat("Replicas up", f"sum(up{_OURS})"),
        _stat("RayClusters", f"count(kuberay_cluster_info{_CHOSEN})"),
        _stat("RayClusters ready", f"sum(rayop_cluster_ready{_CHOSEN})"),
        _stat("RayJobs", f"count(kuberay_job_info{_CHOSEN})"),
        _stat("RayServices", f"count(kuberay_service_info{_CHOSEN})"),
    ),
    (
        _table(
            "RayClusters that are not ready", f"max by (namespace, name, reason) (rayop_cluster_ready{_CHOSEN}) == 0"
        ),
        _graph(
            "Pods",
            "none",
            {"wanted": f"sum(rayop_cluster_pods_wanted{_CHOSEN})", "ready": f"sum(rayop_cluster_pods_ready{_CHOSEN})"},
        ),
    ),
    (
        _graph(
            "RayCluster time to ready",
            "s",
            {
                "median": _quantile(0.5, "rayop_cluster_time_to_ready_seconds"),
                "95th percentile": _quantile(0.95, "rayop_cluster_time_to_ready_seconds"),
            },
        ),
        _graph(
            "RayJobs by state",
            "none",
            {"{{deployment_status}}": f"sum by (deployment_status) (kuberay_job_deployment_status{_CHOSEN})"},
        ),
        _graph(
            "RayServices by readiness",
            "none",
            {"ready: {{condition}}": f"sum by (condition) (kuberay_service_condition_ready{_CHOSEN})"},
        ),
    ),
    (
        _graph("Reconciles", "ops", {"{{controller}}": _rate("controller_runtime_reconcile_total", "controller")}),
        _graph(
            "Errors by reason",
            "ops",
            {"{{kind}} {{reason}}": _rate("rayop_reconcile_errors_total", "kind, reason")},
            exemplar=True,
        ),
        _graph(
            "Reconcile time, 95th percentile",
            "s",
            {"{{controller}}": _quantile(0.95, "controller_runtime_reconcile_time_seconds", "controller")},
        ),
    ),
    (
        _graph("Queue depth", "none", {"{{controller}}": f"sum by (controller) (workqueue_depth{_OURS})"}),
        _graph(
            "Writes not yet in the cache", "none", {"{{kind}}": f"sum by (kind) (rayop_pending_expectations{_OURS})"}
        ),
        _graph("Failed requests to Ray", "ops", {"failures": _rate("rayop_ray_poll_failures_total", "job")}),
    ),
    (
        _graph("API requests", "reqps", {"{{method}} {{code}}": _rate("rest_client_requests_total", "method, code")}),
        _graph(
            "API request time, 95th percentile",
            "s",
            {"{{verb}}": _quantile(0.95, "rest_client_request_duration_seconds", "verb")},
        ),
        _graph("Watch restarts", "ops", {"{{reason}}": _rate("rayop_watch_restarts_total", "reason")}),
    ),
    (
        _graph(
            "Event loop lag, 99th percentile",
            "s",
            {"{{instance}}": _quantile(0.99, "rayop_event_loop_lag_seconds", "instance")},
        ),
        _graph("CPU cores", "none", {"{{instance}}": _rate("process_cpu_seconds_total", "instance")}),
        _graph("Memory", "bytes", {"{{instance}}": f"process_resident_memory_bytes{_OURS}"}),
    ),
)


def _variable(label: str, series: str, **fields: object) -> Json:
    query = f"label_values({series}, {label})"
    return {"type": "query", "name": label, "datasource": _SOURCE, "query": query, "refresh": 2, **fields}


def dashboard() -> Json:
    panels: list[Json] = []
    top = 0
    for row in _ROWS:
        width, height = _GRID_WIDTH // len(row), 4 if row[0]["type"] == "stat" else 8
        for column, panel in enumerate(row):
            place = {"x": column * width, "y": top, "w": width, "h": height}
            panels.append({"id": len(panels) + 1, **panel, "gridPos": place})
        top += height
    variables = [
        {"type": "datasource", "name": "datasource", "query": "prometheus"},
        _variable("job", "rayop_event_loop_lag_seconds_count"),
        _variable("namespace", f"kuberay_cluster_info{_OURS}", multi=True, includeAll=True, allValue=".*"),
    ]
    return {
        "uid": "rayop",
        "title": "rayop",
        "schemaVersion": 39,
        "time": {"from": "now-3h", "to": "now"},
        "refresh": "30s",
        "templating": {"list": variables},
        "panels": panels,
    }
