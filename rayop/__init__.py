"""A Kubernetes operator for Ray."""

VERSION = "0.1.0"
