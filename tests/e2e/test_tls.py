"""Mutual TLS with real Ray, on certificates that a stand-in for cert-manager signs."""

from sandbox.standin_issuer import standin_issuer
from tests.support import cert_manager
from tests.support.manifests import raycluster

# Run on the worker: which kinds of client does the GCS answer?
CALL_THE_GCS = """
import grpc, os, ray, socket

@ray.remote
def call_the_gcs(address):
    ca, key, chain = (open(f"/etc/ray/tls/{name}", "rb").read() for name in ("ca.crt", "tls.key", "tls.crt"))
    channels = {
        "plain": grpc.insecure_channel(address),
        "anonymous": grpc.secure_channel(address, grpc.ssl_channel_credentials(ca)),
        "mutual": grpc.secure_channel(address, grpc.ssl_channel_credentials(ca, key, chain)),
    }
    answered = []
    for name, channel in channels.items():
        try:
            channel.unary_unary("/grpc.health.v1.Health/Check")(b"", timeout=20)
            answered.append(name)
        except grpc.RpcError as error:
            assert error.code() == grpc.StatusCode.UNAVAILABLE, error
    return socket.gethostname(), *answered

ray.init(logging_level="error", log_to_driver=False)
answer(*ray.get(call_the_gcs.remote(ray.get_runtime_context().gcs_address)))
"""


async def test_a_worker_joins_over_mutual_tls_and_nobody_else_is_answered(world):
    kube, cluster = world.kube, raycluster("sealed", workers=1, real=True, **cert_manager.TLS)
    cluster["spec"]["headGroupSpec"]["rayStartParams"]["num-cpus"] = "0"
    await cert_manager.install(kube)
    await world.start_operator()
    async with standin_issuer(kube.client, [kube.namespace]):
        await kube.create(cluster)
        await kube.wait_condition("RayCluster", "sealed", timeout=240)

    [worker] = await kube.pods("sealed", "worker")
    assert await kube.answer("sealed-head", CALL_THE_GCS) == [worker["metadata"]["name"], "mutual"]
    assert "rayop.io/certificate-expires" in worker["metadata"]["annotations"]
