apiVersion: v2
name: rayop
description: A Kubernetes operator for Ray that replaces KubeRay with no change to manifests
type: application
version: 0.1.0
appVersion: 0.1.0
