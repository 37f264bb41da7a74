"""Talking to Kubernetes. Knows nothing of Ray."""
