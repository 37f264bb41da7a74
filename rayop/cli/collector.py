"""The garbage collector: for the operator, and for a process that does one job and exits."""

import atexit
import gc


def calm_the_collector() -> None:
    """Imported modules never become garbage, and a reconcile's short-lived objects go by reference count."""
    gc.freeze()
    gc.set_threshold(20_000)


def spare_the_collector() -> None:
    """Manifests and plans hold no cycles, and the sweep over every imported module at exit frees nothing of use."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
