"""A rate-limited workqueue. It knows nothing of Kubernetes: a key is anything hashable."""

from rayop.queue.workqueue import ShutDown, WorkQueue

__all__ = ["ShutDown", "WorkQueue"]
