# Ray Serve on port 9000, with a replica on the head and one on the worker.
apiVersion: v1
kind: ConfigMap
metadata:
  name: greeter
data:
  greeter.py: |
    import socket
    from ray import serve

    @serve.deployment
    class Greeter:
        def reconfigure(self, config):
            self.greeting = config["greeting"]

        def __call__(self, request):
            return f"{self.greeting} from {socket.gethostname()}\n"

    app = Greeter.bind()
---
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: greeter
  annotations:
    rayop.io/upgrade-timeout: 15m # Give up an upgrade that takes longer, and keep the old cluster.
spec:
  # An edit here is applied to the running cluster.
  serveConfigV2: |
    http_options:
      port: 9000
    applications:
      - name: greeter
        import_path: greeter:app
        deployments:
          - name: Greeter
            num_replicas: 2
            max_replicas_per_node: 1
            user_config:
              greeting: Hello
  # An edit to the pods here starts a new cluster, which takes over once it serves.
  rayClusterConfig:
    rayVersion: 2.61.0
    headGroupSpec:
      template:
        spec:
          containers:
            - name: ray
              image: rayproject/ray:2.61.0
              ports: # The workers are checked on this serve port too.
                - {name: gcs-server, containerPort: 6379}
                - {name: dashboard, containerPort: 8265}
                - {name: serve, containerPort: 9000}
              env: &env
                - {name: PYTHONPATH, value: /app}
              volumeMounts: &mounts
                - {name: app, mountPath: /app}
              resources:
                limits: {cpu: 1, memory: 3Gi}
          volumes: &volumes
            - name: app
              configMap: {name: greeter}
    workerGroupSpecs:
      - groupName: small
        replicas: 1
        template:
          spec:
            containers:
              - name: ray
                image: rayproject/ray:2.61.0
                env: *env
                volumeMounts: *mounts
                resources:
                  limits: {cpu: 1, memory: 2Gi}
            volumes: *volumes
