"""Measures rayop, and KubeRay beside it, from outside. docs/performance.md has the method."""
