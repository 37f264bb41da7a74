"""The operator's settings: one type, filled from flags, the environment and the Configuration file."""
