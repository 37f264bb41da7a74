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


class Stage(NamedTuple):
    """A scenario on a fresh control plane, and those that go on with its objects."""

    first: Scenario
    sequels: tuple[Scenario, ...] = ()
    round_trip: float = 0.0  # Seconds added between the operator and the API server.
    controllers: tuple[str, ...] = _CONTROLLERS  # Kubernetes' own.

    @property
    def scenarios(self) -> tuple[Scenario, ...]:
        return self.first, *self.sequels

    def with_needs(self, names: Collection[str]) -> list[Scenario]:
        sequels = [scenario for scenario in self.sequels if scenario.name in names]
        return [self.first, *sequels] if sequels or self.first.name in names else []


STAGES = (
    Stage(Scenario("single", versus.single, EVERYONE)),
    Stage(Scenario("single+20", versus.single, EVERYONE), round_trip=0.02),
    Stage(Scenario("fleet", versus.fleet, EVERYONE), (Scenario("scrape", versus.scrape, _OPERATORS),)),
    Stage(Scenario("fleet+20", versus.fleet, EVERYONE), round_trip=0.02),
    Stage(Scenario("wide", versus.wide, EVERYONE)),
    Stage(Scenario("wide+20", versus.wide, EVERYONE), round_trip=0.02),
    Stage(Scenario("large", versus.large, EVERYONE)),
    Stage(Scenario("jobs", versus.jobs, _OPERATORS)),
    Stage(Scenario("hung", versus.hung, _OPERATORS)),
    Stage(Scenario("failover", versus.failover, _OPERATORS)),
    Stage(
        Scenario("multi-host", changes.multi_host, _OPERATORS),
        (Scenario("suspension", changes.suspension, _OPERATORS),),
    ),
    Stage(Scenario("scale-down", changes.scale_down, _OPERATORS)),
    Stage(Scenario("deletion", changes.deletion, _OPERATORS)),
    Stage(Scenario("submitter", changes.submitter, _OPERATORS)),
    Stage(Scenario("upgrade", changes.upgrade, _OPERATORS), controllers=_FOR_SERVING),
    Stage(Scenario("idle", versus.idle, _OPERATORS), (Scenario("scrape-one", versus.scrape, _OPERATORS),)),
    Stage(Scenario("per-cluster", scale.per_cluster), (Scenario("steady", scale.steady),), controllers=_FOR_SERVING),
    Stage(Scenario("per-pod", scale.per_pod), (Scenario("burst", scale.burst), Scenario("restart", scale.restart))),
    Stage(Scenario("per-group", scale.per_group)),
    Stage(
        Scenario("per-job", scale.per_job),
        (
            Scenario("polling", scale.polling),
            Scenario("scrape-many", commands.scrape_many),
            Scenario("status", commands.status),
        ),
    ),
    Stage(Scenario("unrelated", scale.unrelated)),
    Stage(Scenario("check", commands.check), (Scenario("render", commands.render),)),
)
SCENARIOS = {scenario.name: scenario for stage in STAGES for scenario in stage.scenarios}
