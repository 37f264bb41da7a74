"""Validation of what a RayJob deletes once it has ended."""

from collections import defaultdict
from itertools import pairwise

from rayop.api.base import Problem
from rayop.api.rayjob import DeletionPolicyType, DeletionRule, DeletionStrategy, RayJobSpec
from rayop.api.validation.common import Problems
from rayop.settings.model import Settings

_WEAKEST_FIRST: tuple[DeletionPolicyType, ...] = ("DeleteWorkers", "DeleteCluster", "DeleteSelf")


def problems(spec: RayJobSpec, path: str, settings: Settings) -> Problems:
    if spec.ttl_seconds_after_finished and not spec.shutdown_after_job_finishes:
        yield Problem(f"{path}.ttlSecondsAfterFinished", "needs shutdownAfterJobFinishes: true")
    strategy, at = spec.deletion_strategy, f"{path}.deletionStrategy"
    if strategy is None:
        return
    if not settings.gates.ray_job_deletion_policy:
        yield Problem(at, "needs the feature gate RayJobDeletionPolicy")
    elif strategy.deletion_rules and not (strategy.on_success or strategy.on_failure):
        yield from _rules_problems(spec, strategy.deletion_rules, f"{at}.deletionRules")
    elif strategy.on_success and strategy.on_failure and not strategy.deletion_rules:
        yield from _legacy_problems(spec, strategy, at)
    else:
        yield Problem(at, "set either deletionRules alone, or both onSuccess and onFailure")


def _legacy_problems(spec: RayJobSpec, strategy: DeletionStrategy, path: str) -> Problems:
    for name, block in ("onSuccess", strategy.on_success), ("onFailure", strategy.on_failure):
        at = f"{path}.{name}.policy"
        if block is None or block.policy is None:
            yield Problem(at, "is required")
        elif block.policy == "DeleteNone" and spec.shutdown_after_job_finishes:
            yield Problem(at, "DeleteNone cannot be combined with shutdownAfterJobFinishes")
        else:
            yield from _policy_problems(spec, block.policy, at)


def _rules_problems(spec: RayJobSpec, rules: tuple[DeletionRule, ...], path: str) -> Problems:
    if spec.shutdown_after_job_finishes:
        yield Problem(path, "cannot be combined with shutdownAfterJobFinishes")
    by_outcome: dict[str, dict[DeletionPolicyType, int]] = defaultdict(dict)  # The index of each policy's rule.
    for index, rule in enumerate(rules):
        yield from _policy_problems(spec, rule.policy, f"{path}[{index}].policy")
        outcomes = [outcome for outcome in (rule.condition.job_status, rule.condition.job_deployment_status) if outcome]
        if len(outcomes) != 1:
            yield Problem(f"{path}[{index}].condition", "set exactly one of jobStatus and jobDeploymentStatus")
        elif (first := by_outcome[outcomes[0]].setdefault(rule.policy, index)) != index:
            yield Problem(f"{path}[{index}]", f"repeats the policy and condition of rule {first}")
    for indexes in by_outcome.values():
        for weaker, stronger in pairwise(indexes[policy] for policy in _WEAKEST_FIRST if policy in indexes):
            if rules[stronger].condition.ttl_seconds < rules[weaker].condition.ttl_seconds:
                yield Problem(
                    f"{path}[{stronger}].condition.ttlSeconds",
                    f"{rules[stronger].policy} cannot come before {rules[weaker].policy}, in rule {weaker}",
                )


def _policy_problems(spec: RayJobSpec, policy: DeletionPolicyType, at: str) -> Problems:
    if spec.cluster_selector and policy in ("DeleteCluster", "DeleteWorkers"):
        yield Problem(at, f"{policy} cannot be combined with clusterSelector: the cluster is not this RayJob's")
    elif policy == "DeleteWorkers" and spec.ray_cluster_spec and spec.ray_cluster_spec.autoscaling:
        yield Problem(at, "DeleteWorkers cannot be combined with enableInTreeAutoscaling")
