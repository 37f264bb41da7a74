"""Ray's HTTP APIs, and the poller that talks to them beside the reconcile loop."""
