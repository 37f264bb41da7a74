# A job on a cluster of its own, whose head Service has a name that you chose.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: squares
spec:
  entrypoint: |
    python -c '
    import os, ray
    square = ray.remote(lambda n: n * n)
    print(os.environ["GREETING"], sum(ray.get([square.remote(n) for n in range(10)])))
    ' && echo done
  runtimeEnvYAML: |
    env_vars:
      GREETING: "The squares add up to"
  shutdownAfterJobFinishes: true
  activeDeadlineSeconds: 600
  rayClusterSpec:
    rayVersion: 2.61.0
    authOptions:
      mode: token # rayop generates it, in a Secret named after the cluster.
    headGroupSpec:
      headService:
        metadata:
          name: my-ray-head
      rayStartParams:
        num-cpus: "0" # Tasks run on the worker.
      template:
        spec:
          containers:
            - name: ray
              image: rayproject/ray:2.61.0
              resources:
                limits: {cpu: 1, memory: 3Gi}
    workerGroupSpecs:
      - groupName: small
        replicas: 1
        template:
          spec:
            containers:
              - name: ray
                image: rayproject/ray:2.61.0
                resources:
                  limits: {cpu: 1, memory: 2Gi}
