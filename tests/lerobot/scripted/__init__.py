"""A LeRobot policy that plays the actions in a file. LeRobot finds its parts by these file names."""
