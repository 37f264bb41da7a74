# A RayJob at 02:30 every night, Paris time. Each deletes its cluster when it ends, and itself a week later.
apiVersion: ray.io/v1
kind: RayCronJob
metadata:
  name: nightly
spec:
  schedule: "30 2 * * *"
  timeZone: Europe/Paris
  jobTemplate:
    entrypoint: python -c 'import ray; ray.init(); print(ray.cluster_resources())'
    deletionStrategy:
      deletionRules:
        - {policy: DeleteCluster, condition: {jobStatus: SUCCEEDED}}
        - {policy: DeleteCluster, condition: {jobDeploymentStatus: Failed}}
        - {policy: DeleteSelf, condition: {jobStatus: SUCCEEDED, ttlSeconds: 604800}}
        - {policy: DeleteSelf, condition: {jobDeploymentStatus: Failed, ttlSeconds: 604800}}
    rayClusterSpec:
      rayVersion: 2.61.0
      authOptions:
        mode: token # rayop generates it, in a Secret named after the cluster.
      headGroupSpec:
        template:
          spec:
            containers:
              - name: ray
                image: rayproject/ray:2.61.0
                resources:
                  limits: {cpu: 1, memory: 3Gi}
