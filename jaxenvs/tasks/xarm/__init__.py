"""An xArm7 whose hand follows a mocap target, after simxarm and its port gym-xarm."""
