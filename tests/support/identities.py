"""Other identities on the real API server, and kubeconfigs for them."""

import json

import yaml

from rayop.kube.client import path
from rayop.kube.kinds import SERVICE_ACCOUNT


async def account_token(kube, name):
    """Make a service account, with no rights, and return a token for it."""
    await kube.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}})
    target = path(SERVICE_ACCOUNT, kube.namespace, name, "token")
    return json.loads(await kube.client.request("POST", target, body=b'{"spec": {}}'))["status"]["token"]


def cluster_of(kubeconfig):
    return yaml.safe_load(kubeconfig.read_text())["clusters"][0]["cluster"]


def write_kubeconfig(file, cluster, **users):
    """A context named after each user, of which the first is current."""
    config = {
        "current-context": next(iter(users)),
        "clusters": [{"name": file.name, "cluster": cluster}],
        "users": [{"name": name, "user": user} for name, user in users.items()],
        "contexts": [{"name": name, "context": {"cluster": file.name, "user": name}} for name in users],
    }
    file.write_text(json.dumps(config))
    return str(file)
