"""etcd, the API server and the controller manager."""

import base64
import secrets
from pathlib import Path

import msgspec

from sandbox import credentials, simulation
from sandbox.daemons import Daemons
from sandbox.shell import call, flags, free_ports, succeeds

_SERVICE_RANGE = "10.96.0.0/16"
_API_SERVICE_IP = "10.96.0.1"
# These two would evict and fail the pods of the simulated node, which sends no heartbeat.
_CONTROLLERS = "*,-node-lifecycle-controller,-pod-garbage-collector-controller"
_AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [{"level": "Metadata", "users": ["audited"]}, {"level": "None"}],
}


def start(daemons: Daemons, address: str) -> None:
    port, etcd_port, peer_port = free_ports(3)
    certificate, key = credentials.self_signed(address, _API_SERVICE_IP)
    certificate_file, key_file = daemons.write("tls.crt", certificate), daemons.write("tls.key", key)
    etcd = _start_etcd(daemons, etcd_port, peer_port)
    daemons.start(
        "kube-apiserver",
        *flags(etcd_servers=etcd, bind_address=address, advertise_address=address, secure_port=port),
        *flags(tls_cert_file=certificate_file, tls_private_key_file=key_file, authorization_mode="RBAC"),
        *flags(token_auth_file=_write_identities(daemons, f"https://{address}:{port}", certificate)),
        *flags(service_account_issuer="https://kubernetes.default.svc", service_cluster_ip_range=_SERVICE_RANGE),
        *flags(service_account_key_file=key_file, service_account_signing_key_file=key_file),
        # Only the node lifecycle controller would lift the taint that this plugin gives a new node.
        *flags(disable_admission_plugins="TaintNodesByCondition", allow_privileged=True),
        *_optional_flags(daemons),
    )
    daemons.wait_until(lambda: succeeds("kubectl", "get", "--raw=/readyz"), "the API server")
    _create_first_objects(daemons)
    controllers = ",".join(daemons.sandbox.options.controllers) or _CONTROLLERS
    daemons.start(
        "kube-controller-manager",
        *flags(kubeconfig=daemons.sandbox.kubeconfig, leader_elect=False, secure_port=0, controllers=controllers),
        *flags(service_account_private_key_file=key_file, root_ca_file=certificate_file),
        *flags(kube_api_qps=500, kube_api_burst=1000, flex_volume_plugin_dir=daemons.sandbox.folder / "plugins"),
    )


def wait_for_controllers(daemons: Daemons) -> None:
    daemons.wait_until(lambda: succeeds("kubectl", "get", "serviceaccount", "default"), "the controller manager")


def _start_etcd(daemons: Daemons, port: int, peer_port: int) -> str:
    url, peer = f"http://127.0.0.1:{port}", f"http://127.0.0.1:{peer_port}"
    daemons.start(
        "etcd",
        *flags(listen_client_urls=url, advertise_client_urls=url, listen_peer_urls=peer),
        *flags(initial_advertise_peer_urls=peer, initial_cluster=f"default={peer}", logger="zap"),
        *flags(data_dir=daemons.sandbox.folder / "etcd", unsafe_no_fsync=True, quota_backend_bytes=8_000_000_000),
    )
    return url


def _write_identities(daemons: Daemons, server: str, certificate: str) -> Path:
    cluster = {"server": server, "certificate-authority-data": base64.b64encode(certificate.encode()).decode()}
    tokens = {user: secrets.token_hex() for user in ("admin", "audited")}
    for user, token in tokens.items():
        daemons.write(f"kubeconfig-{user}", credentials.kubeconfig(cluster, token))
    return daemons.write("tokens.csv", "".join(f"{t},{user},{user},system:masters\n" for user, t in tokens.items()))


def _optional_flags(daemons: Daemons) -> list[str]:
    sandbox = daemons.sandbox
    if sandbox.options.no_node:
        chosen = flags(endpoint_reconciler_type="none")  # It would refuse to publish a loopback address.
    else:
        chosen = flags(
            kubelet_preferred_address_types="InternalIP",
            feature_gates="MutatingAdmissionPolicy=true",
            runtime_config="admissionregistration.k8s.io/v1beta1=true",
        )
    if sandbox.options.audit:
        policy = daemons.write("audit.json", _AUDIT_POLICY)
        chosen += flags(audit_policy_file=policy, audit_log_path=sandbox.audit_log, audit_log_maxsize=4096)
    return chosen


def _create_first_objects(daemons: Daemons) -> None:
    manifests = msgspec.json.decode((daemons.sandbox.folder / "manifests.json").read_bytes())
    items = [simulation.NODE, *([] if daemons.sandbox.options.no_node else simulation.DIVERSION), *manifests]
    listed = daemons.write("first-objects.json", {"apiVersion": "v1", "kind": "List", "items": items})
    call("kubectl", "create", "--validate=false", f"--filename={listed}")
    if any(item["kind"] == "CustomResourceDefinition" for item in manifests):
        # Tried again, since kubectl gives up on a CRD that has no conditions yet.
        established = ("kubectl", "wait", "--for=condition=Established", "--all", "customresourcedefinitions")
        daemons.wait_until(lambda: succeeds(*established), "the CRDs")
