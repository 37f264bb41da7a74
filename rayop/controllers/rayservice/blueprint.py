"""Everything that follows from a RayService's spec alone, worked out once for each edit."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from rayop.api.base import Problem
from rayop.api.rayservice import RayService
from rayop.api.validation import rayservice as validation
from rayop.api.validation import serve_config
from rayop.controllers.children import Wanted
from rayop.controllers.reuse import Reuse
from rayop.kube.meta import Json
from rayop.resources.service_cluster import Origin
from rayop.settings.model import Settings


@dataclass(frozen=True, slots=True)
class Blueprint:
    """With `problems`, the rest is blank."""

    inputs: tuple[object, ...]
    problems: Sequence[Problem] = ()
    warnings: Sequence[Problem] = ()
    origin: Origin | None = None  # Of a cluster that is built now.
    serve_config: Json | Problem | None = None
    head_service: Reuse[Wanted] = field(default_factory=Reuse, compare=False)
    serve_service: Reuse[Wanted] = field(default_factory=Reuse, compare=False)


def draw(service: RayService, settings: Settings, last: Blueprint | None = None) -> Blueprint:
    meta = service.metadata
    inputs = (meta.generation, meta.labels, meta.annotations)
    if last is not None and last.inputs == inputs:
        return last
    if problems := validation.problems(service, settings):
        return Blueprint(inputs, problems)
    return Blueprint(
        inputs,
        warnings=[*validation.warnings(service, settings), *serve_config.warnings(service)],
        origin=Origin.of(service.spec.ray_cluster_config, meta),
        serve_config=serve_config.parse(service.spec.serve_config_v2),
    )
