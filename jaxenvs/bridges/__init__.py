"""The environments behind other libraries' interfaces. Each bridge is imported by name, and needs its own extra."""
