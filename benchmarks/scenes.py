"""Print the PSNR of other packages' unedited scenes against MuJoCo's own renderer.

    pip install --no-deps gym-hil==0.1.14 dm_control==1.0.54    # only their model files are read
    MUJOCO_GL=osmesa python -m benchmarks.scenes

Each camera of each scene takes two pictures, at rest and after random controls. A scene without a camera gets one where
MuJoCo's free camera starts. The table has the lowest and the median figure of each scene.
"""

import argparse
import warnings
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

import jax
import mujoco
import numpy as np
from PIL import Image

from jaxenvs import rendering

SCENES = {
    "gym-hil": "gym_hil/assets/*scene.xml",
    "dm_control": "dm_control/suite/*.xml",
    "gymnasium": "gymnasium/envs/mujoco/assets/*.xml",
}


def load(path: Path) -> mujoco.MjSpec:
    """Return a file's scene, with at least one camera and a name for each."""
    spec = mujoco.MjSpec.from_file(str(path))
    if not spec.cameras:
        model = spec.compile()
        view = model.vis.global_
        azimuth, elevation = np.radians([view.azimuth, view.elevation])
        back = -np.array([np.cos(elevation) * np.cos(azimuth), np.cos(elevation) * np.sin(azimuth), np.sin(elevation)])
        right = np.array([np.sin(azimuth), -np.cos(azimuth), 0])
        position = model.stat.center + 1.5 * model.stat.extent * back
        spec.worldbody.add_camera(pos=position, xyaxes=[*right, *np.cross(back, right)], fovy=view.fovy)
    for index, camera in enumerate(spec.cameras):
        camera.name = camera.name or f"camera{index}"
    return spec


def poses(model: mujoco.MjModel) -> np.ndarray:
    """Return `qpos` at rest, and after half a second of random controls."""
    data, random = mujoco.MjData(model), np.random.default_rng(0)
    for _ in range(10):
        data.ctrl = random.uniform(-1, 1, model.nu)
        mujoco.mj_step(model, data, max(1, round(0.05 / model.opt.timestep)))
    return np.stack([model.qpos0, data.qpos])


def mujoco_pictures(model: mujoco.MjModel, qpos: np.ndarray, size: rendering.Size) -> dict[str, np.ndarray]:
    """Return the pictures of `mujoco.Renderer` by camera and pose. Rangefinders' rays are off, as in dm_control."""
    option = mujoco.MjvOption()
    option.flags[mujoco.mjtVisFlag.mjVIS_RANGEFINDER] = False
    model.vis.global_.offheight, model.vis.global_.offwidth = size
    data, pictures = mujoco.MjData(model), np.empty((model.ncam, len(qpos), *size, 3), np.uint8)
    with mujoco.Renderer(model, *size) as renderer:
        for camera, pose in np.ndindex(pictures.shape[:2]):
            data.qpos = qpos[pose]
            mujoco.mj_forward(model, data)
            renderer.update_scene(data, camera, option)
            pictures[camera, pose] = renderer.render()
    return {model.camera(camera).name: frames for camera, frames in enumerate(pictures)}


def psnr(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """Return the peak signal-to-noise ratio of each picture, in dB."""
    error = np.square(ours.astype(float) - theirs).mean(axis=(-3, -2, -1))
    return np.asarray(10 * np.log10(255**2 / np.maximum(error, 1e-3)))


def pairs(spec: mujoco.MjSpec, size: rendering.Size) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield our picture and MuJoCo's, for each camera and pose."""
    visual, model = rendering.Visual.of(spec), spec.compile()
    qpos = poses(model)
    for camera, theirs in mujoco_pictures(model, qpos, size).items():
        ours = jax.vmap(lambda row, camera=camera: rendering.draw(visual, row, camera, size).rgb)(qpos)
        yield from zip(np.asarray(ours), theirs, strict=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", help="only the scenes whose package/file contains one of these")
    parser.add_argument("--size", type=int, nargs=2, default=(120, 160), metavar=("HEIGHT", "WIDTH"))
    parser.add_argument("--pictures", type=Path, help="a folder for each scene's worst pair and its difference")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", ".*deprecated")
    print("| Scene | Pictures | Lowest dB | Median dB |\n|---|---|---|---|")
    for package, pattern in SCENES.items():
        for path in sorted(Path(str(metadata.distribution(package).locate_file(""))).glob(pattern)):
            name = f"{package}/{path.stem}"
            if not any(part in name for part in options.names or [""]):
                continue
            try:
                ours, theirs = map(np.array, zip(*pairs(load(path), tuple(options.size)), strict=True))
            except ValueError as error:
                print(f"| {name} | {error} | | |")
                continue
            figures = psnr(ours, theirs)
            print(f"| {name} | {len(figures)} | {figures.min():.1f} | {np.median(figures):.1f} |", flush=True)
            if options.pictures:
                one, other = ours[figures.argmin()], theirs[figures.argmin()]
                options.pictures.mkdir(parents=True, exist_ok=True)
                sheet = np.hstack([one, other, np.maximum(one, other) - np.minimum(one, other)])
                Image.fromarray(sheet).save(options.pictures / f"{package}_{path.stem}.png")


if __name__ == "__main__":
    main()
