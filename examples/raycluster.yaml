# A head and two workers.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: demo
spec:
  rayVersion: 2.61.0
  authOptions:
    mode: token # rayop generates it, in a Secret named after the cluster.
  headGroupSpec:
    rayStartParams:
      num-cpus: "0" # Tasks run on the workers.
    template:
      spec:
        containers:
          - name: ray
            image: rayproject/ray:2.61.0
            resources:
              limits: {cpu: 1, memory: 3Gi}
  workerGroupSpecs:
    - groupName: small
      replicas: 2
      template:
        spec:
          containers:
            - name: ray
              image: rayproject/ray:2.61.0
              resources:
                limits: {cpu: 1, memory: 2Gi}
