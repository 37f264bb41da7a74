"""Seeded manifests at the edges. Their pod templates are valid alone, so a refused pod is the builders' doing."""

import random

from tests.support.rayservices import serve_config

_ENV = ["RAY_ADDRESS", "RAY_PORT", "FQ_RAY_IP", "RAY_AUTH_TOKEN", "PYTHONUNBUFFERED", "RAY_CLUSTER_NAME", "OTHER"]
_PORTS = {"gcs": 6379, "dashboard": 8265, "serve": 8000, "metrics": 8080, "client": 10001, "other": 9000}
_VOLUMES = {"shared-mem": "/dev/shm", "ray-logs": "/tmp/ray", "ray-token": "/token", "data": "/data"}


class Specs:
    def __init__(self, seed):
        self._random = random.Random(seed)

    def pick(self, *usual, odd=()):
        """Odd values are rare, or nearly every manifest would be refused."""
        return self._random.choice(odd if odd and self._random.random() < 0.08 else usual)

    def some(self, chance=0.3, /, **fields):
        return {name: value for name, value in fields.items() if self._random.random() < chance}

    def few(self, values):
        return self._random.sample(sorted(values), self._random.randint(0, 3))

    def manifest(self):
        kind = self.pick("RayCluster", "RayCluster", "RayJob", "RayService", "RayCronJob")
        name = self.pick(
            "a", "ray", "a" * 30, "a" * 36, "a" * 47, "a" * 40 + "-b", odd=["1a", "a.b", "a" * 53, "a" * 63]
        )
        notes = self.some(0.15, **{"ray.io/enable-serve-service": "true", "ray.io/overwrite-container-cmd": "true"})
        metadata = {"name": name, "annotations": notes, "labels": self.some(team="a" * 63)}
        spec = {"RayCluster": self.cluster, "RayJob": self.job, "RayService": self.service, "RayCronJob": self.cron}
        return {"apiVersion": "ray.io/v1", "kind": kind, "metadata": metadata, "spec": spec[kind]()}

    def job(self):
        submitter = {"spec": {"containers": [self.container("submit")], **self.some(0.7, restartPolicy="Never")}}
        return {
            "entrypoint": self.pick("true", "echo '$(X)' \"é\"\n"),
            "submissionMode": self.pick("K8sJobMode", "K8sJobMode", "SidecarMode", "HTTPMode"),
            "rayClusterSpec": self.cluster(),
            **self.some(0.15, submitterPodTemplate=submitter, submitterConfig={"backoffLimit": self.pick(0, odd=[-1])}),
            **self.some(jobId=self.pick("id", "a b/" * 30), runtimeEnvYAML="pip: [a]", metadata={"a b": "c"}),
        }

    def cron(self):
        return {"schedule": self.pick("* * * * *", "@daily", odd=["61 * * * *"]), "jobTemplate": self.job()}

    def service(self):
        extras = self.some(serveService=self.custom_service(), excludeHeadPodFromServeSvc=True)
        return {"serveConfigV2": serve_config(), "rayClusterConfig": self.cluster(), **extras}

    def cluster(self):
        names = {self.pick("a", "Big", "a" * 63, "a.b", "a" * 19 + ".b", odd=["a_b", "-", ""]) for _ in range(2)}
        return {
            "rayVersion": self.pick("2.61.0", "2.61.0", "2.55.0", odd=["2.9.0", "nightly", ""]),
            "headGroupSpec": self.head(),
            "workerGroupSpecs": [self.worker(name) for name in sorted(names)],
            **self.some(
                enableInTreeAutoscaling=True,
                autoscalerOptions=self.autoscaler(),
                authOptions=self.some(0.5, mode="token", secretName=self.pick("token", odd=["No Name"])),
                gcsFaultToleranceOptions=self.fault_tolerance(),
                headServiceAnnotations={self.pick("a/b", odd=["a b"]): "c"},
            ),
        }

    def autoscaler(self):
        env = [{"name": name, "value": "1"} for name in self.few(_ENV)]
        return self.some(version=self.pick("v1", "v2"), imagePullPolicy=self.pick("Always", odd=["always"]), env=env)

    def fault_tolerance(self):
        storage = self.some(
            size=self.pick("1Gi", 5, odd=["0", "-1"]),
            subPath=self.pick("a/b", odd=["/a", "../a"]),
            accessModes=[self.pick("ReadWriteOnce", odd=["RWO"])],
            storageClassName=self.pick("", "fast", odd=["Not One"]),
        )
        redis = {
            "redisAddress": "redis:6379",
            **self.some(redisPassword={"value": "p"}, externalStorageNamespace="a b"),
        }
        return self.pick(redis, {"backend": "rocksdb", "storage": storage})

    def head(self):
        ingress = self.some(host=self.pick("a.example", odd=["A B"]), path=self.pick("/ray", odd=["ray"]))
        return self.group() | self.some(
            serviceType=self.pick("ClusterIP", "NodePort", "LoadBalancer", odd=["ExternalName", "nodeport"]),
            headService=self.custom_service(),
            enableIngress=True,
            ingressOptions=ingress,
        )

    def custom_service(self):
        ports = [{"name": name, "port": self.pick(_PORTS[name], _PORTS[name] + 1)} for name in self.few(_PORTS)]
        spec = self.some(0.5, ports=ports, type=self.pick("ClusterIP", "NodePort"))
        return {"metadata": self.some(name=self.pick("own", odd=["1.own"]), labels={"a": "b"}), "spec": spec}

    def worker(self, name):
        return {"groupName": name, "replicas": 1, **self.group(), **self.some(numOfHosts=2, maxReplicas=5)}

    def group(self):
        ray = self.container(self.pick("ray", "ray", odd=["autoscaler", "wait-gcs-ready", "ray-job-submitter"]))
        volumes = self.few(_VOLUMES)
        mounts = [{"name": name, "mountPath": self.pick(_VOLUMES[name], f"/mnt/{name}")} for name in volumes]
        ray["volumeMounts"] = mounts[: self.pick(1, 3)]
        pod = {"containers": [ray], "volumes": [{"name": name, "emptyDir": {}} for name in volumes]}
        pod |= self.some(
            0.1, restartPolicy=self.pick("Never", "Always"), hostNetwork=True, serviceAccountName="default"
        )
        if self.pick(False, False, True):
            pod["containers"].append({"name": self.pick("logs", odd=["autoscaler"]), "image": "logs"})
        port = {name: self.pick("7001", "8000", "8265", odd=["0", "70000", "$PORT"]) for name in range(4)}
        params = {"port": port[0], "dashboard-port": port[1], "metrics-export-port": port[2]}
        params |= {"dashboard-agent-listen-port": port[3], "include-dashboard": "false"}
        return {
            "template": {"spec": pod, **self.some(metadata={"name": "x", "labels": {"ray.io/group": "y"}})},
            "rayStartParams": self.some(0.12, **params),
            **self.some(resources={"CPU": self.pick("1", odd=["x"])}, labels={self.pick("a/b", odd=["a b"]): "c"}),
        }

    def container(self, name):
        ports = [
            {"containerPort": self.pick(_PORTS[port], _PORTS[port] + 1), "name": port} for port in self.few(_PORTS)
        ]
        for port in ports:
            port |= self.some(0.1, protocol="UDP", name="")
        limits = self.some(0.5, cpu=self.pick("500m", 2), memory=self.pick("1Gi", "1e9", 0), **{"nvidia.com/gpu": 1})
        env = [{"name": variable, "value": "1"} for variable in self.few(_ENV)]
        probe = self.pick({"tcpSocket": {"port": 1}}, {"exec": {"command": ["true"]}})
        extras = self.some(ports=ports, env=env, resources={"limits": limits}, command=["true"], readinessProbe=probe)
        return {"name": name, "image": "ray", **extras}
