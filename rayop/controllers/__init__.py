"""The shared reconcile loop, and a package for each ray.io kind."""
