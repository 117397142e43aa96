"""Draw docs/images/tasks.png, with each expert part-way through its task: `python docs/images/draw_tasks.py`."""

from pathlib import Path

import matplotlib.pyplot as plt

import jaxenvs

STEPS = dict(zip(jaxenvs.list_tasks(), (200, 130, 16, 7, 16, 22, 22), strict=True))

figure, axes = plt.subplots(2, 4, figsize=(10, 5.4), layout="constrained")
for axis in axes.flat:
    axis.set_axis_off()
for axis, (task, steps) in zip(axes.flat, STEPS.items(), strict=False):
    env = jaxenvs.make(task)
    state = jaxenvs.rollout(env, jaxenvs.expert(task), jaxenvs.keys(1), steps).state
    axis.imshow(env.render(state, camera="angle" if task.startswith("aloha") else None, size=360))
    axis.set_title(task, family="monospace")
figure.savefig(Path(__file__).with_name("tasks.png"), dpi=90)
