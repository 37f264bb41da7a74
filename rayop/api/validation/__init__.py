"""What is wrong with an object, in a module per kind.

`problems` are fatal: nothing is built from such a spec. `warnings` are for a spec that runs, but not as it reads.
"""
