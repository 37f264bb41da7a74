"""`rayop check`, as a user runs it."""

import json
from pathlib import Path

import pytest
import yaml

from rayop import yamltext
from tests.support.cli import rayop
from tests.support.manifests import cluster_spec, raycluster
from tests.support.mistakes import ACCEPTED, RAY, REFUSED, cluster_with, custom, edited
from tests.support.rayjobs import rayjob

EXAMPLES = Path(__file__).parents[3] / "examples"
GOOD = yaml.safe_dump(raycluster("demo", 1))
CLEAN = "1 Ray object checked: 0 errors, 0 warnings\n"
BAD = """\
apiVersion: v1
kind: ConfigMap
---
# Nothing here.
---
apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: demo}
spec:
  headGroupSpec:
    template:
      spec:
        containers:
          - name: ray
            resorces: {}
          - image: other
"""


FAILING = REFUSED | {
    "a value above 32 bits": (cluster_with("spec.workerGroupSpecs.0.replicas", 2**31), "must fit in 32 bits"),
    "a misspelt container field": (cluster_with(f"{RAY}.imagePullPolcy", "Never"), "(did you mean imagePullPolicy?)"),
    "a cluster's own rule": (cluster_with("metadata.name", "a" * 54), "metadata.name: has 54 characters"),
    "a generated name that is too long": (cluster_with("metadata", {"generateName": "a" * 50}), "has 55 characters"),
    "a job's own rule": (rayjob("demo", suspend=True), "spec.suspend: needs shutdownAfterJobFinishes"),
    "a bad schedule": (custom("RayCronJob", schedule="x", jobTemplate=rayjob("x")["spec"]), "spec.schedule: "),
    "a bad Serve config": (
        custom("RayService", rayClusterConfig=cluster_spec(), serveConfigV2="a: ["),
        "serveConfigV2",
    ),
    "a misspelt kind": (cluster_with("kind", "Raycluster"), "(did you mean RayCluster?)"),
    "a misspelt group": (cluster_with("apiVersion", "ray.oi/v1"), "apiVersion: must be ray.io/v1"),
    "no metadata": (cluster_with("metadata", None), "metadata: is required"),
    "metadata that is text": (cluster_with("metadata", "demo"), "metadata: must be a mapping"),
    "no spec": (cluster_with("spec", None), "spec: is required"),
    "a bad namespace": (cluster_with("metadata.namespace", "a.b"), "metadata.namespace: "),
    "an item of a List": (
        {"kind": "List", "items": [raycluster("a"), cluster_with("spec.suspend", "no")]},
        "(RayCluster/demo): items[1].spec.suspend: must be true or false",
    ),
    "an item that takes its kind from the list": (
        {"apiVersion": "ray.io/v1", "kind": "RayJobList", "items": [{"metadata": {"name": "a"}, "spec": {}}]},
        "(RayJob/a): items[0].spec.rayClusterSpec: is required",
    ),
    "text that is no manifest": ("hello", "stdin:1: error: document 1: kind: is required"),
    "broken YAML": ("a: 1\nb: [", "stdin:3: error: "),
    "a tab": ("a:\n\tb: 1", "stdin:2: error: a tab cannot indent"),
    "a no-break space": ("kind: X\na:\xa01\nb: 2", "stdin:2: error: there is a no-break space"),
    "a Markdown fence": (f"```yaml\n{GOOD}```", "stdin:1: error: a Markdown fence"),
    "a number in quotes": (cluster_with("spec.workerGroupSpecs.0.replicas", "1"), "a whole number, without quotes"),
    "another encoding": ("a: café\n".encode("latin-1"), "UTF-8"),
    "an empty pipe": ("", "stdin: error: there is no document"),
}


@pytest.mark.parametrize(("manifest", "words"), FAILING.values(), ids=list(FAILING))
def test_a_mistake_fails_the_check_and_is_told_once(manifest, words):
    result = rayop("check", "-f", "-", stdin=manifest)
    assert (result.exit_code, result.stdout.count(": error: ")) == (1, 1), result.stdout
    assert words in result.stdout


@pytest.mark.parametrize("manifest", ACCEPTED.values(), ids=list(ACCEPTED))
def test_what_works_passes(manifest):
    assert rayop("check", "-f", "-", stdin=manifest).exit_code == 0


def test_the_examples_have_not_even_a_warning():
    assert rayop("check", "--strict", "-f", EXAMPLES).exit_code == 0


def test_each_mistake_has_its_file_line_document_and_field():
    container = "document 2 (RayCluster/demo): spec.headGroupSpec.template.spec.containers"
    assert rayop("check", "-f", "-", stdin=BAD).stdout.splitlines() == [
        f"stdin:15: error: {container}[0].resorces: is not a known field (did you mean resources?)",
        f"stdin:16: error: {container}[1].name: is required",
        "1 Ray object checked, 1 other document skipped: 2 errors, 0 warnings",
    ]


WARNED = {
    "the old version": (ACCEPTED["the old version"], "apiVersion: is deprecated"),
    "an unknown pod field": (ACCEPTED["a pod field that may be new"], "spec.quantumLink: is not a known field"),
    "a repeated key": (GOOD + "kind: RayCluster\n", "the key kind is repeated"),
    "the controller's doubt": (rayjob("demo", submitterPodTemplate={}), "is ignored in HTTPMode"),
}


@pytest.mark.parametrize(("manifest", "words"), WARNED.values(), ids=list(WARNED))
def test_a_warning_fails_only_a_strict_check(manifest, words):
    lenient, strict = (rayop("check", "-f", "-", *flags, stdin=manifest) for flags in ([], ["--strict"]))
    assert (lenient.exit_code, strict.exit_code) == (0, 1)
    assert words in lenient.stdout


SAVED = {
    "CRLF and a byte-order mark": GOOD.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16, as PowerShell redirects it": GOOD.encode("utf-16"),
    "joined from files with byte-order marks": f"\ufeff# One.\n\ufeff---\n\ufeff{GOOD}",
    "empty documents": f"---\n---\n{GOOD}---\n",
    "JSON with tabs": json.dumps(raycluster("demo", 1), indent="\t"),
    "JSON with an escaped emoji": cluster_with("metadata.annotations", {"a": "🚀 \\ud83d\\ude80"}),
    "exported": edited(cluster_with("status", {"state": 1}), "metadata.creationTimestamp", "2026-01-01T00:00:00Z"),
}


@pytest.mark.parametrize("text", SAVED.values(), ids=list(SAVED))
def test_files_as_people_save_them(text):
    assert rayop("check", "-f", "-", stdin=text).stdout == CLEAN


def test_directories_and_a_missing_file(tmp_path):
    (tmp_path / "inner").mkdir()
    for name, text in {"a.yaml": GOOD, "notes.md": "[", "inner/b.yml": BAD}.items():
        (tmp_path / name).write_text(text)
    assert rayop("check", "-f", tmp_path).stdout == CLEAN
    assert f"{tmp_path}/inner/b.yml:15: error" in rayop("check", "-R", "-f", tmp_path).stdout
    assert "cannot be read: File name too long" in rayop("check", "-f", tmp_path / ("a" * 300)).stdout
    result = rayop("check", "-f", tmp_path / "gone.yaml", "-f", tmp_path)
    assert result.stdout.splitlines() == [
        f"{tmp_path}/gone.yaml: error: cannot be read: No such file or directory",
        "1 Ray object checked: 1 error, 0 warnings",
    ]


def test_the_operators_gates_apply():
    job = rayjob("demo", deletionStrategy={key: {"policy": "DeleteSelf"} for key in ("onSuccess", "onFailure")})
    assert rayop("check", "-f", "-", stdin=job).exit_code == 0
    assert rayop("check", "-f", "-", "--feature-gates=RayJobDeletionPolicy=false", stdin=job).exit_code == 1
    misused = rayop("check", "-f", "-", "--feature-gates=Nonsense=true", stdin=job)
    assert (misused.exit_code, misused.stderr.count("\n")) == (2, 1)


def test_a_manifests_text_cannot_steer_the_terminal():
    printed = rayop("check", "-f", "-", stdin=cluster_with("spec.\x1b]0;x\x07\n[red]", 1)).stdout
    assert r"spec.\x1b]0;x\x07 [red]: is not a known field" in printed


def test_many_documents_with_anchors_fit_in_one_file(monkeypatch):
    monkeypatch.setattr(yamltext, "MAX_ALIASED_VALUES", 10)
    assert len(yamltext.load_all("---\na: &a [1, 2, 3]\nb: *a\n" * 100)) == 100


def test_an_anchor_ends_with_its_document():
    assert "stdin:3: error: the alias names no" in rayop("check", "-f", "-", stdin="a: &a 1\n---\nb: *a").stdout
