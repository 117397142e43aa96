"""Draw the figures of docs/pixels.md: `python docs/images/draw_pixels.py`."""

from pathlib import Path

import jax
import matplotlib.pyplot as plt
import numpy as np

import jaxenvs
from jaxenvs.core import State
from jaxenvs.transforms import PointCloud

FOLDER = Path(__file__).parent
LOOKS = dict.fromkeys(["color", "texture", "light", "camera", "size"], True)


def after_expert(env: jaxenvs.Env, seeds: range, steps: int) -> State:
    task = jaxenvs.replaced(env.unwrapped, obs_type="state", depth=False, segmentation=False)
    play = jax.vmap(lambda key: jaxenvs.rollout(task, jaxenvs.expert(task), key, steps).state)
    return jax.jit(play)(jaxenvs.keys(seeds))


def row(task: str, camera: str, steps: int, randomize: dict[str, bool], seeds: range) -> np.ndarray:
    env = jaxenvs.make(task, randomize=randomize)
    return np.hstack(jax.vmap(lambda state: env.render(state, camera, 160))(after_expert(env, seeds, steps)))


rows = [
    row("aloha_transfer_cube", "angle", 110, LOOKS, range(6)),
    row("xarm_stack", "camera0", 8, LOOKS, range(6, 12)),
    row("xarm_stack", "wrist", 4, LOOKS, range(6, 12)),
    row("pusht", "top", 1, {"color": True, "goal": True}, range(6)),
]
plt.imsave(FOLDER / "randomized.jpg", np.vstack(rows), pil_kwargs={"quality": 88})

task = jaxenvs.make(
    "aloha_transfer_cube", obs_type="pixels", cameras="angle", image_size=(240, 320), depth=True, segmentation=True
)
env = PointCloud(8192)(task)
state = jax.tree.map(lambda leaf: leaf[0], after_expert(env, range(1), 130))
obs = jax.device_get(env.observe(state)[1])

figure = plt.figure(figsize=(11, 3), layout="constrained")
image, mask, cloud = figure.add_subplot(131), figure.add_subplot(132), figure.add_subplot(133, projection="3d")
image.imshow(obs["pixels"]["angle"])
mask.imshow(obs["segmentation"]["angle"], cmap="tab10", vmin=-0.5, vmax=9.5, interpolation="nearest")
patches = [plt.Rectangle((0, 0), 1, 1, color=f"C{index}") for index in range(len(env.segments))]
mask.legend(patches, env.segments, loc="lower center", ncols=3, fontsize="small")
cloud.scatter(*obs["point_cloud"].T, c=obs["point_cloud"][:, 2], s=0.5, depthshade=False, clip_on=False)
cloud.view_init(25, -65)
cloud.set_box_aspect(np.ptp(obs["point_cloud"], axis=0), zoom=1.25)
for axis, title in ((image, "pixels"), (mask, "segmentation"), (cloud, "point_cloud, from another side")):
    axis.set_title(title)
    axis.set_axis_off()
figure.savefig(FOLDER / "outputs.png", dpi=85)
