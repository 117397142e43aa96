"""The tasks: each has a scene, its rules and a scripted expert."""
