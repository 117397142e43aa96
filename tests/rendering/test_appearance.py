"""Each world's colours, patterns and light, against the same edits of the model where there are any."""

import functools

import jax
import mujoco
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from benchmarks.scenes import psnr
from jaxenvs import rendering
from jaxenvs.rendering import Appearance, Visual
from tests.rendering.scenes import FEATURES, SIZE, feature

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("few_kernels")]

SLAB = Visual.of(
    mujoco.MjSpec.from_string("""
    <mujoco>
      <visual><headlight ambient="1 1 1" diffuse="0 0 0" specular="0 0 0"/></visual>
      <worldbody>
        <camera name="eye" pos="0 0 1" fovy="90"/>
        <body name="slab">
          <joint type="slide" axis="1 0 0"/><geom type="box" size="3 .6 .1" pos="0 0 -.1" rgba="0 0 0 1"/>
        </body>
      </worldbody>
    </mujoco>""")
)
PICKS = [0.05, 0.34, 0.63, 0.8, 0.2, 1.0]  # the four kinds, a turned one, and the end of the range


def draw(visual, qpos=0.0, **entries):
    entries = {"light_gain": np.ones(3)} | entries  # so that no picture has a backdrop, whose edges are finer
    appearance = Appearance(**{name: jax.numpy.asarray(entry, np.float32) for name, entry in entries.items()})
    return rendering.draw(visual, jax.numpy.array([qpos]), "eye", SIZE, appearance=appearance).rgb


def slab(pick, period=0.4, contrast=1.0, qpos=0.0, segment=1):
    texture = jax.numpy.array([[1, 1, 1, 0, 1, 0]] * 2, np.float32)
    return draw(SLAB, qpos, texture=texture.at[segment, 3:].set([contrast, period, pick]))[..., 0]


@functools.cache
def textured():
    return Visual.of(feature(**FEATURES["floor_texture"]))


def test_neutral_entries_change_nothing():
    count = len(textured().segments)
    neutral = {"color": [[1, 0, 0, 0]] * count, "texture": [[1, 0, 0, 0, 0.1, 0.5]] * count}
    ours = draw(textured(), **neutral, light_turn=np.zeros(3))
    assert np.abs(np.int32(ours) - draw(textured())).max() <= 1
    assert psnr(np.asarray(ours), rendering.draw(textured(), np.zeros(1), "eye", SIZE).rgb) > 42


def test_a_colour_replaces_its_segment_s_own_and_its_texture():
    color = np.zeros((len(textured().segments), 4))
    color[1], color[textured().segments.index("ball")] = (0.2, 0.8, 0.4, 1), (0.1, 0.1, 0.8, 0.5)
    edited = feature(floor='rgba=".2 .8 .4 1"')
    edited.body("ball").first_geom().rgba = (0.5, 0.4, 0.6, 1)
    assert psnr(np.asarray(draw(textured(), color=color)), draw(Visual.of(edited))) > 50


def test_the_background_takes_a_colour_and_the_gain():
    picture = draw(SLAB, color=[[0.8, 0.4, 0.2, 0.5], [1, 1, 1, 1]], light_gain=[2, 1, 0.2])
    assert_array_equal(picture[[0, 30], 40], [[204, 51, 5], [255, 255, 51]])


@pytest.mark.parametrize("kind", ["directional", "spot"])
def test_a_turned_light_circles_what_it_points_at(kind):
    upright, slanted = (
        Visual.of(feature(**FEATURES["floor_texture"], lights=f'<light type="{kind}" {pose}/>'))
        for pose in ('pos="0 0 3"', 'pos="1.8 0 2.4" dir="-.6 0 -.8"')
    )
    turned = np.asarray(draw(upright, light_turn=[0, np.arcsin(0.6), 0]))
    assert psnr(turned, draw(slanted)) > 45 > 25 > psnr(turned, draw(upright))


def test_patterns_differ_cover_half_and_are_the_same_in_any_batch():
    pictures = np.asarray(jax.vmap(slab)(np.array(PICKS)))
    assert_array_equal(pictures[2], slab(PICKS[2]))
    on_slab = np.float32(pictures[:, 14:46]).reshape(len(PICKS), -1)
    assert not pictures[:, :10].any()
    assert (np.abs(on_slab.mean(axis=1) - 127) < 25).all() and (on_slab.std(axis=1) > 60).all()
    assert np.abs(np.corrcoef(on_slab) - np.eye(len(PICKS))).max() < 0.4
    assert np.abs(np.int32(slab(PICKS[0], contrast=0.5)) - pictures[0] / 2)[14:46].mean() < 4


def test_a_pattern_has_its_period_and_moves_with_its_geom():
    stripes = np.int32(slab(0.375, contrast=0.8))[14:46]  # upright ones, at 30 pixels a metre
    assert np.abs(stripes[:, 12:] - stripes[:, :-12]).max() <= 1 and np.ptp(stripes) == 204
    noise, moved = (np.int32(slab(0.8, qpos=qpos))[14:46] for qpos in (0, 0.1))
    assert np.abs(moved[:, 3:] - noise[:, :-3]).mean() < 1 < 20 < np.abs(moved - noise).mean()


def test_a_pattern_finer_than_a_pixel_fades_to_its_mean():
    assert np.abs(np.int32(slab(0.05, period=0.02))[14:46] - 127).max() <= 1


def test_the_background_takes_a_pattern():
    picture = np.asarray(slab(0.05, period=1.0, segment=0))
    assert picture[:10].std() > 60 and not picture[14:46].any()
