"""Worlds shown live in a browser, by MuJoCo Studio's web viewer."""
