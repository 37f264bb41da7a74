"""The service account that the operator runs as in tests."""

import json

from rayop.kube.meta import Key, Resource
from sandbox import credentials
from tests.support.identities import account_token
from tests.support.kube import NAMESPACE

ACCOUNT = "rayop"
_RBAC = "rbac.authorization.k8s.io"


async def operator_kubeconfig(kube, file):
    token = await account_token(kube, ACCOUNT)
    await _grant_rights(kube)
    [cluster] = json.loads(await kube.kubectl("config", "view", "--minify", "--flatten", "--output=json"))["clusters"]
    file.write_text(json.dumps(credentials.kubeconfig(cluster["cluster"], token)))
    return file


async def _grant_rights(kube):
    """The one place that says what the operator may do. The grant goes when the namespace does."""
    uid = (await kube.client.get(NAMESPACE, Key("", kube.namespace)))["metadata"]["uid"]
    owner = {"apiVersion": "v1", "kind": "Namespace", "name": kube.namespace, "uid": uid}
    binding = {
        "metadata": {"name": f"{ACCOUNT}-{kube.namespace}", "ownerReferences": [owner]},
        "roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "ServiceAccount", "name": ACCOUNT, "namespace": kube.namespace}],
    }
    await kube.client.create(Resource(f"{_RBAC}/v1", "ClusterRoleBinding", "clusterrolebindings"), None, binding)
