"""The RayJob controller. Start at `plan.py`, which has the table of states."""
