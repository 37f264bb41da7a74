"""A local Kubernetes made of real parts, shared by the demo, the tests and the benchmarks."""
