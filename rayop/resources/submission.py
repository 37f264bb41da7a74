"""What Ray is given for a RayJob, and the script with which a submitter gives it."""

import json
import re
import shlex
from collections.abc import Iterator
from functools import cache
from importlib.resources import files

from rayop.api.raycluster import RayClusterSpec
from rayop.api.rayjob import RayJobSpec
from rayop.kube.meta import Json

_SHELL_REFERENCE = re.compile(r"\$\{?([A-Za-z_]\w*)", re.ASCII)
_KUBERNETES_REFERENCE = re.compile(r"(?<!\$)\$\(([\w.-]+)\)", re.ASCII)
# Every container has these, so finding one in the submitter does not mean that its `envFrom` declared it.
_AMBIENT = re.compile(r"HOME|HOSTNAME|(OLD)?PWD|SHLVL|USER|_|(LD_LIBRARY_|PYTHON)?PATH|(RAY|CUDA|NVIDIA)_.*")


def submission(spec: RayJobSpec, job_id: str) -> Json:
    """The body of the Jobs API's submit request, which is also the keyword arguments of Ray's client."""
    optional = {
        "runtime_env": spec.runtime_env(),
        "metadata": spec.metadata,
        "entrypoint_num_cpus": spec.entrypoint_num_cpus,
        "entrypoint_num_gpus": spec.entrypoint_num_gpus,
        "entrypoint_resources": spec.resources_for_entrypoint(),
    }
    return {"entrypoint": spec.entrypoint, "submission_id": job_id, **{k: v for k, v in optional.items() if v}}


def submit_script(job: Json, address: str, submitter: Json, cluster: RayClusterSpec, *, restartable: bool) -> str:
    """A bash script for the `submitter` container. It uses Ray's client, as `ray job submit` re-quotes its words."""
    entrypoint, lent = _lend_variables(job, submitter, cluster.head_group_spec.ray_container)
    order = {"address": address, "job": {**job, "entrypoint": entrypoint}, "lent": lent, "restartable": restartable}
    # In JSON's own escapes, `$` means nothing to Kubernetes and `'` nothing to bash.
    text = json.dumps(order).replace("$", r"\u0024").replace("'", r"\u0027")
    return shlex.join(["exec", "python", "-c", _program(), text])


@cache
def _program() -> str:
    return files(__package__).joinpath("submitter_program.py").read_text()


def _lend_variables(job: Json, submitter: Json, head: Json) -> tuple[str, dict[str, str | None]]:
    """Find the variables that the entrypoint names and that only the submitter declares.

    The submitter adds their values to the runtime environment, and puts them in place of each `$(NAME)` listed here.
    """
    entrypoint = job["entrypoint"]
    declared = {entry["name"]: entry for entry in submitter.get("env", ())}
    env_vars = job.get("runtime_env", {}).get("env_vars")
    known_to_ray = {entry["name"] for entry in head.get("env", ())} | set(
        env_vars if isinstance(env_vars, dict) else ()
    )
    has_own_sources = any(source not in head.get("envFrom", ()) for source in submitter.get("envFrom", ()))
    lent: dict[str, str | None] = {}
    for name, reference in _references(entrypoint):
        if name in known_to_ray or not (name in declared or (has_own_sources and not _AMBIENT.fullmatch(name))):
            continue
        if reference and "secretKeyRef" in declared.get(name, {}).get("valueFrom", {}):
            # Ray logs the entrypoint, so a secret is left for its shell to fill in.
            entrypoint, reference = entrypoint.replace(reference, f"${{{name}}}"), None
        lent[name] = reference
    return entrypoint, lent


def _references(entrypoint: str) -> Iterator[tuple[str, str | None]]:
    yield from dict.fromkeys(_SHELL_REFERENCE.findall(entrypoint)).items()
    yield from ((name, f"$({name})") for name in dict.fromkeys(_KUBERNETES_REFERENCE.findall(entrypoint)))
