# A Prometheus rule file. The chart's PrometheusRule has these rules, with the release's own job name.
groups:
  - name: rayop
    rules:
      - alert: RayopDuplicateHead
        expr: max by (namespace, name) (rayop_cluster_ready{job="rayop", reason="DuplicateHeadPods"})
        labels:
          severity: critical
        annotations:
          summary: RayCluster {{ $labels.namespace }}/{{ $labels.name }} has more than one head pod.
          description: >-
            Run `kubectl describe raycluster -n {{ $labels.namespace }} {{ $labels.name }}`, and delete the pods that
            its Ready condition names as extra.

      # Summed over reasons and replicas, so that a change of cause does not restart the wait.
      - alert: RayopClusterStuck
        expr: >-
          max by (namespace, name)
          (rayop_cluster_ready{job="rayop", reason!~"Suspended|DuplicateHeadPods|Unknown"}) == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: RayCluster {{ $labels.namespace }}/{{ $labels.name }} has not been ready for 15 minutes.
          description: >-
            Run `kubectl describe raycluster -n {{ $labels.namespace }} {{ $labels.name }}`, and mend the cause that
            its Ready condition gives.

      - alert: RayopNoLeader
        expr: absent(leader_election_master_status{job="rayop"} == 1)
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: No rayop replica leads, so no Ray object is being reconciled by it.
          description: >-
            Read the logs of rayop's pods, and see who holds the Lease with `kubectl get lease -A | grep
            ray-operator-leader`.

      - alert: RayopQueueBacklog
        expr: sum by (controller) (workqueue_depth{job="rayop"}) > 100
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Over 100 objects have been waiting for the {{ $labels.controller }} controller for 10 minutes.
          description: >-
            If the dashboard shows event loop lag, give rayop more CPU. If it shows slow API requests or 429s, raise
            or remove --qps, or give rayop a larger share of the API server.

      # One object that keeps failing backs off to a lower rate than this.
      - alert: RayopErrorRate
        expr: >-
          sum by (kind, reason) (rate(rayop_reconcile_errors_total{job="rayop", reason!="DuplicateHeadPods"}[5m])) > 0.1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Reconciles of {{ $labels.kind }} objects keep failing with {{ $labels.reason }}.
          description: >-
            Search the leader's log for reconcile_failed lines with the reason {{ $labels.reason }}, which name each
            object and its error.
