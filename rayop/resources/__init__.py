"""Pure builders: from a valid ray.io object to the JSON of its children. None does I/O or changes its input."""
