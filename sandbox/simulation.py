"""What lets simulated pods share a cluster with a real node."""

from rayop.kube.meta import Json

NODE_NAME = "simulated"
# Pods in a namespace with these labels never reach the real node: they wait for a SimulatedKubelet.
NAMESPACE_LABELS = {"sandbox.rayop.io/kubelet": "simulated"}

_POLICY = {"apiVersion": "admissionregistration.k8s.io/v1beta1", "metadata": {"name": "simulated-pods"}}
_RENAME_SCHEDULER = f'[JSONPatch{{op: "replace", path: "/spec/schedulerName", value: "{NODE_NAME}"}}]'

# Never ready and with no capacity, so no scheduler picks it. EndpointSlices leave out pods on unknown nodes.
NODE: Json = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": NODE_NAME}, "spec": {"unschedulable": True}}
DIVERSION: list[Json] = [
    {
        **_POLICY,
        "kind": "MutatingAdmissionPolicy",
        "spec": {
            "matchConstraints": {
                "namespaceSelector": {"matchLabels": NAMESPACE_LABELS},
                "resourceRules": [
                    {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
                ],
            },
            "matchConditions": [{"name": "default", "expression": 'object.spec.schedulerName == "default-scheduler"'}],
            "reinvocationPolicy": "Never",
            "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": _RENAME_SCHEDULER}}],
        },
    },
    {**_POLICY, "kind": "MutatingAdmissionPolicyBinding", "spec": {"policyName": "simulated-pods"}},
]
