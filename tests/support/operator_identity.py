"""The service account that the operator runs as in tests."""

import functools
import json

from deploy.helm import render
from rayop.kube.meta import Resource
from sandbox import credentials
from tests.support.identities import account_token
from tests.support.waiting import eventually

ACCOUNT = "rayop"
_ANY_NAMESPACE = "any-namespace"
_REVIEW = Resource("authorization.k8s.io/v1", "SubjectAccessReview", "subjectaccessreviews")


async def operator_kubeconfig(kube, file):
    token = await account_token(kube, ACCOUNT)
    await _grant_rights(kube)
    [cluster] = json.loads(await kube.kubectl("config", "view", "--minify", "--flatten", "--output=json"))["clusters"]
    file.write_text(json.dumps(credentials.kubeconfig(cluster["cluster"], token)))
    return file


async def _grant_rights(kube):
    """The one place that says what the operator may do: what the chart grants to an install in this namespace."""
    for grant in json.loads(_grants().replace(_ANY_NAMESPACE, kube.namespace)):
        await kube.create(grant)
    # The authorizer has a cache of its own. The Lease's binding is the last that it hears of.
    lease = {"namespace": kube.namespace, "verb": "create", "group": "coordination.k8s.io", "resource": "leases"}
    question = {"spec": {"user": f"system:serviceaccount:{kube.namespace}:{ACCOUNT}", "resourceAttributes": lease}}

    async def allowed():
        return json.loads(await kube.client.create(_REVIEW, None, question))["status"]["allowed"]

    await eventually(allowed)


@functools.cache
def _grants():
    values = {"singleNamespaceInstall": True, "useKubernetesProxy": True, "serviceAccount": {"name": ACCOUNT}}
    return json.dumps([obj for obj in render(_ANY_NAMESPACE, values) if obj["kind"] in ("Role", "RoleBinding")])
