"""Every scenario: who takes part, and which ones share a control plane."""

from collections.abc import Awaitable, Callable, Collection
from typing import NamedTuple

from benchmarks.bench import Bench, Figures
from benchmarks.contenders import KUBERAY, LIMIT, RAYOP, TUNED
from benchmarks.scenarios import changes, commands, scale, versus

_ALONE = (RAYOP.name,)
_OPERATORS = (*_ALONE, KUBERAY, TUNED)
EVERYONE = (*_OPERATORS, LIMIT.name)
# The others would only add load. That for Endpoints would fail and retry, as simulated pods are on no node.
_CONTROLLERS = ("garbagecollector", "namespace", "serviceaccount", "job", "resourcequota")
_FOR_SERVING = (*_CONTROLLERS, "endpointslice")


class Scenario(NamedTuple):
    name: str
    run: Callable[[Bench], Awaitable[Figures]]
    contenders: tuple[str, ...] = _ALONE
    needs: str = ""  # The scenario whose objects it uses.


class Stage(NamedTuple):
    """Scenarios that run in order on one fresh control plane."""

    scenarios: tuple[Scenario, ...]
    round_trip: float = 0.0  # Seconds added between the operator and the API server.
    controllers: tuple[str, ...] = _CONTROLLERS  # Kubernetes' own.

    def with_needs(self, names: Collection[str]) -> list[Scenario]:
        needed = {scenario.needs for scenario in self.scenarios if scenario.name in names}
        return [scenario for scenario in self.scenarios if scenario.name in names or scenario.name in needed]


STAGES = (
    Stage(
        (
            Scenario("single", versus.single, EVERYONE),
            Scenario("fleet", versus.fleet, EVERYONE),
            Scenario("scrape", versus.scrape, _OPERATORS, needs="fleet"),
        )
    ),
    Stage((Scenario("single+20", versus.single, EVERYONE), Scenario("fleet+20", versus.fleet, EVERYONE)), 0.02),
    Stage((Scenario("wide", versus.wide, EVERYONE),)),
    Stage((Scenario("wide+20", versus.wide, EVERYONE),), 0.02),
    Stage(
        (
            Scenario("failover", versus.failover, _OPERATORS),
            Scenario("jobs", versus.jobs, _OPERATORS),
            Scenario("hung", versus.hung, _OPERATORS),
        )
    ),
    Stage((Scenario("large", versus.large, EVERYONE),)),
    Stage(
        (
            Scenario("multi-host", changes.multi_host, _OPERATORS),
            Scenario("suspension", changes.suspension, _OPERATORS, needs="multi-host"),
            Scenario("scale-down", changes.scale_down, _OPERATORS),
            Scenario("deletion", changes.deletion, _OPERATORS),
            Scenario("submitter", changes.submitter, _OPERATORS),
            Scenario("upgrade", changes.upgrade, _OPERATORS),
        ),
        controllers=_FOR_SERVING,
    ),
    Stage(
        (Scenario("per-cluster", scale.per_cluster), Scenario("steady", scale.steady, needs="per-cluster")),
        controllers=_FOR_SERVING,
    ),
    Stage(
        (
            Scenario("per-pod", scale.per_pod),
            Scenario("burst", scale.burst, needs="per-pod"),
            Scenario("restart", scale.restart, needs="per-pod"),
        )
    ),
    Stage(
        (
            Scenario("per-job", scale.per_job),
            Scenario("polling", scale.polling, needs="per-job"),
            Scenario("scrape-jobs", versus.scrape, needs="per-job"),
            Scenario("status", commands.status),
        )
    ),
    Stage(
        (
            Scenario("check", commands.check),
            Scenario("render", commands.render),
            Scenario("per-group", scale.per_group),
            Scenario("unrelated", scale.unrelated),
        )
    ),
)
SCENARIOS = {scenario.name: scenario for stage in STAGES for scenario in stage.scenarios}
