"""The rays that the renderer saves, against casting them after all, on poses far from any episode's."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from jaxenvs import rendering
from jaxenvs.rendering import calls, renderer
from tests.helpers import visual
from tests.rendering import scenes


def pictures(monkeypatch, visual, camera, size, worlds, change=lambda used: None):
    """Return the colours and depths of random poses, drawn by a renderer after `change` has had it."""
    made = []

    def build(*arguments):
        made.append(renderer.Renderer(*arguments))
        change(made[-1])
        return made[-1]

    monkeypatch.setattr(calls, "_renderers", build)
    model = visual.model
    spread = np.full(model.nq, 0.1)
    spread[model.jnt_qposadr[model.jnt_limited]] = np.ptp(model.jnt_range[model.jnt_limited], axis=1) / 4
    qpos = np.random.default_rng(0).normal(model.qpos0, spread, (worlds, model.nq))
    picture = jax.device_get(jax.vmap(lambda qpos: rendering.draw(visual, qpos, camera, size, depth=True))(qpos))
    return picture, made[0]


def mark_everything(used):
    update = used.culling.update
    used.culling.update = lambda *arguments, **options: (
        update(*arguments, **options),
        used.culling.marks.fill_(2**32 - 1),
    )


@pytest.mark.parametrize(
    ("task", "camera", "size", "worlds"),
    [
        ("aloha_insertion", "top", (361, 403), 2),
        ("aloha_insertion", "left_pillar", (61, 83), 24),
        ("xarm_peg_in_box", "camera0", (84, 84), 24),
    ],
)
def test_leaving_out_tiles_and_geoms_changes_no_pixel(monkeypatch, task, camera, size, worlds):
    scene = (monkeypatch, visual(task), camera, size, worlds)
    ours, used = pictures(*scene)
    whole, thorough = pictures(*scene, mark_everything)
    assert thorough.canvas.chosen.numpy().all()
    assert used.canvas.chosen.numpy().mean() < 0.65
    assert_array_equal(ours.rgb, whole.rgb)
    assert_array_equal(ours.depth, whole.depth)


@pytest.mark.slow
@pytest.mark.usefixtures("few_kernels")
@pytest.mark.parametrize("name", ["spot_light", "moving_light", "three_shadows", "height_field", "humanoid"])
def test_nor_does_it_with_other_lights_and_kinds_of_geom(monkeypatch, name):
    seen = rendering.Visual.of(scenes.scene(name)[0])
    scene = (monkeypatch, seen, seen.model.camera(0).name, (61, 83), 8)
    (ours, used), (whole, _) = pictures(*scene), pictures(*scene, mark_everything)
    marks = np.unpackbits(used.culling.marks.numpy().view(np.uint8), axis=-1).sum(axis=-1)
    assert used.lights and marks[:, used.culling.tiles :].mean() < 0.5 * len(used.shapes.shapes)
    assert_array_equal(ours.rgb, whole.rgb)
    assert_array_equal(ours.depth, whole.depth)


@pytest.mark.parametrize("camera", ["angle", "right_wrist"])
def test_sharing_rays_between_pixels_changes_little(monkeypatch, camera):
    scene = (monkeypatch, visual("aloha_insertion"), camera, (361, 403), 2)
    ours, _ = pictures(*scene)
    monkeypatch.setattr(renderer, "_FINE_HEIGHT", 4096)
    exact, _ = pictures(*scene)
    assert 0 < np.square(np.float64(ours.rgb) - exact.rgb).mean() < 0.5
    assert np.isclose(ours.depth, exact.depth, rtol=0.005).mean() > 0.999


def test_one_sample_within_a_flat_surface_changes_little(monkeypatch):
    scene = (monkeypatch, visual("xarm_peg_in_box"), "camera0", (84, 84), 8)
    ours, _ = pictures(*scene)
    exact, _ = pictures(*scene, lambda used: setattr(used.canvas, "skips_flat", False))
    assert 0 < np.square(np.float64(ours.rgb) - exact.rgb).mean() < 0.1
