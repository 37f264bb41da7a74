"""Metadata patches that add or remove one finalizer."""

from rayop.kube.meta import Json, ObjectMeta


def adding(meta: ObjectMeta, finalizer: str) -> Json | None:
    return None if finalizer in meta.finalizers else {"finalizers": [*meta.finalizers, finalizer]}


def removing(meta: ObjectMeta, finalizer: str) -> Json | None:
    return (
        {"finalizers": [name for name in meta.finalizers if name != finalizer]}
        if finalizer in meta.finalizers
        else None
    )
