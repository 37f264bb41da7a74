"""RayCluster: `reconciler` observes, `plan` decides, and the other modules are parts of that decision."""
