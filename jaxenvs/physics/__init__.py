BACKENDS = ("auto", "mjx", "mujoco")
