"""The real node: containerd, the kubelet, and the scheduler, proxy and DNS that its pods need."""

import os
import sys
from pathlib import Path

import msgspec

from rayop.kube.meta import Json
from sandbox import credentials, images, tools
from sandbox.daemons import Daemons
from sandbox.isolation import NODE_IP
from sandbox.shell import call, flags, succeeds

NODE_NAME = "node"
_POD_RANGE = "10.244.0.0/16"
_ADVERTISED_CPUS = 32

_NETWORK = {
    "cniVersion": "0.4.0",
    "name": "pods",
    "plugins": [
        {
            "type": "bridge",
            "bridge": "cni0",
            "isDefaultGateway": True,
            "hairpinMode": True,
            "ipam": {"type": "host-local", "subnet": _POD_RANGE},
        }
    ],
}
_CONTAINERD = """\
version = 2
root = "{folder}/containerd"
state = "/run/containerd"
disabled_plugins = ["io.containerd.internal.v1.opt"]
[grpc]
address = "{socket}"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{pause}"
restrict_oom_score_adj = true
disable_apparmor = true
disable_hugetlb_controller = true
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
base_runtime_spec = "{base_spec}"
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "{plugins}"
conf_dir = "{networks}"
"""
_KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "clusterDNS": [NODE_IP],
    "clusterDomain": "cluster.local",
    "resolvConf": "",
    "volumePluginDir": "/var/lib/kubelet/volume-plugins",
    "cgroupDriver": "cgroupfs",
    "cgroupsPerQOS": False,
    "enforceNodeAllocatable": [],
    "cpuCFSQuota": False,
    "failSwapOn": False,
    "imageGCHighThresholdPercent": 100,
    "evictionHard": {"nodefs.available": "0%", "imagefs.available": "0%"},
    "featureGates": {"KubeletInUserNamespace": True},  # Forgives the settings that a nested node cannot make.
}
_COREFILE = """\
.:53 {{
  bind {address}
  template ANY ANY {{
    rcode NXDOMAIN
  }}
}}
cluster.local:53 in-addr.arpa:53 {{
  bind {address}
  kubernetes {{
    kubeconfig {kubeconfig} {context}
    ttl 1
  }}
}}
"""


def start_runtime(daemons: Daemons) -> None:
    sandbox = daemons.sandbox
    config = _CONTAINERD.format(
        folder=sandbox.folder,
        socket=sandbox.containerd_socket,
        pause=images.PAUSE_IMAGE,
        base_spec=daemons.write("base-spec.json", _base_spec(daemons)),
        plugins=tools.CNI_PLUGINS,
        networks=daemons.write("cni/pods.conflist", _NETWORK).parent,
    )
    daemons.start("containerd", *flags(config=daemons.write("containerd.toml", config)))
    daemons.wait_until(sandbox.containerd_socket.exists, "containerd")
    sandbox.import_image(images.ARCHIVE)


def start(daemons: Daemons) -> None:
    kubeconfig = daemons.sandbox.kubeconfig
    daemons.start("kube-scheduler", *flags(kubeconfig=kubeconfig, leader_elect=False, secure_port=0))
    config = _KUBELET | {"containerRuntimeEndpoint": f"unix://{daemons.sandbox.containerd_socket}"}
    daemons.start(
        *("unshare", "--mount", "--propagation=unchanged", sys.executable, "-m", __name__),
        *flags(config=daemons.write("kubelet.json", config), kubeconfig=kubeconfig, oom_score_adj=0),
        *flags(hostname_override=NODE_NAME, node_ip=NODE_IP),
        name="kubelet",
    )
    corefile = _COREFILE.format(address=NODE_IP, kubeconfig=kubeconfig, context=credentials.CONTEXT)
    daemons.start("coredns", "-conf", daemons.write("Corefile", corefile))
    ready = ("kubectl", "wait", "--for=condition=Ready", f"node/{NODE_NAME}", "--timeout=1s")
    daemons.wait_until(lambda: succeeds(*ready), "the node")
    daemons.start(
        "kube-proxy",
        *flags(kubeconfig=kubeconfig, hostname_override=NODE_NAME, cluster_cidr=_POD_RANGE, proxy_mode="nftables"),
        *flags(conntrack_max_per_core=0, conntrack_tcp_timeout_established=0, conntrack_tcp_timeout_close_wait=0),
        *flags(oom_score_adj=0),
    )


def _base_spec(daemons: Daemons) -> Json:
    """containerd's defaults for a container, which only a running containerd tells, with our two folders added."""
    socket = Path("/run/spec.sock")
    config = daemons.write("spec.toml", 'version = 2\ndisabled_plugins = ["io.containerd.internal.v1.opt"]\n')
    daemons.start("containerd", *flags(root="/run/spec", state="/run/spec-state", address=socket, config=config))
    daemons.wait_until(socket.exists, "containerd")
    spec: Json = msgspec.json.decode(call("ctr", f"--address={socket}", "oci", "spec"))
    daemons.stop("containerd")
    del spec["process"]["rlimits"], spec["linux"]["cgroupsPath"]
    for source, target in ((daemons.sandbox.files, "/files"), (images.RAY_FOLDER, images.RAY_MOUNT)):
        spec["mounts"].append(
            {"destination": target, "type": "bind", "source": str(source), "options": ["rbind", "ro"]}
        )
    return spec


def _advertise_cpus() -> None:
    """Stock manifests request more CPUs than a small machine has. Only the kubelet's mount namespace sees these."""
    numa = Path("/sys/devices/system/node/node0")
    call("mount", "--make-private", "/sys")
    call("mount", "-t", "tmpfs", "none", numa.parent)
    for cpu in range(_ADVERTISED_CPUS):
        topology = numa / f"cpu{cpu}/topology"
        topology.mkdir(parents=True)
        (topology / "core_id").write_text(str(cpu))
        (topology / "physical_package_id").write_text("0")
    memory = Path("/proc/meminfo").read_text().splitlines()
    (numa / "meminfo").write_text("".join(f"Node 0 {line}\n" for line in memory))
    (numa / "online").write_text(f"0-{_ADVERTISED_CPUS - 1}\n")
    call("mount", "--bind", numa / "online", "/sys/devices/system/cpu/online")


if __name__ == "__main__":
    _advertise_cpus()
    os.execvp("kubelet", ["kubelet", *sys.argv[1:]])
