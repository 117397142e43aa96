"""Scenes beside the frames of MuJoCo's own renderer, which tests/recorders/scenes.py recorded."""

import functools
from pathlib import Path

import mujoco
import numpy as np
import pytest

from benchmarks.scenes import psnr
from jaxenvs import rendering
from jaxenvs.rendering import Visual
from jaxenvs.rendering.visual import HIDDEN, MOVING, STILL
from tests.rendering.scenes import CUBE, FEATURES, GYMNASIUM, POSTS, ROPE, SIZE, feature, scene

THEIRS = np.load(Path(__file__).parents[1] / "fixtures" / "scenes.npz")


@functools.cache
def ours(name):
    spec, qpos = scene(name)
    return np.asarray(rendering.draw(Visual.of(spec), qpos, spec.cameras[0].name, SIZE).rgb)


@pytest.mark.slow
@pytest.mark.usefixtures("few_kernels")
@pytest.mark.parametrize("name", FEATURES)
def test_a_feature_is_rendered_as_mujoco_renders_it(name):
    assert psnr(ours(name), THEIRS[name]) > 30
    if name != "plain":  # where the feature shows, most of what it changes is there
        changed = np.abs(np.int32(THEIRS[name]) - THEIRS["plain"]).max(axis=-1) > 12
        assert changed.sum() > 30
        error, without = (np.abs(np.int32(x) - THEIRS[name])[changed].mean() for x in (ours(name), THEIRS["plain"]))
        assert error < 0.2 * without


@pytest.mark.slow
@pytest.mark.usefixtures("few_kernels")
@pytest.mark.parametrize("name", GYMNASIUM)
def test_gymnasiums_scenes_are_rendered_unedited(name):
    assert psnr(ours(name), THEIRS[name]) > 30


@pytest.mark.parametrize("name", ["sites", "slack_tendon"])
def test_a_visual_leaves_its_spec_and_the_masses_as_they_were(name):
    spec = scene(name)[0]
    before, model = spec.to_xml(), spec.compile()
    seen = Visual.of(spec).model
    assert spec.to_xml() == before
    assert seen.ngeom > model.ngeom and seen.stat.extent == model.stat.extent
    np.testing.assert_array_equal(seen.body_subtreemass[: model.nbody], model.body_subtreemass)


def test_a_visual_of_a_compiled_model_sorts_a_copy_of_its_geoms():
    model = feature(world='<body mocap="true"><geom size=".1"/></body><geom size=".1" group="4"/>').compile()
    assert Visual(model).model.geom_group.tolist() == [STILL] * 6 + [HIDDEN, MOVING, MOVING]
    assert model.geom_group.tolist() == [0] * 6 + [4, 0, 0]
    with pytest.warns(UserWarning, match="site 'a', site 'b', site 'c', tendon 'rope'"):
        Visual(scene("tendon")[0].compile())


def test_a_rangefinder_s_ray_is_left_out_with_a_warning():
    with pytest.warns(UserWarning, match="sensor 'lidar'"):
        Visual.of(feature(world=POSTS, more='<sensor><rangefinder name="lidar" site="a"/></sensor>'))


def test_sites_take_nothing_from_the_default_classes_of_geoms():
    defaults = '<default><geom group="3" material="floor" fromto="0 0 0 1 1 1" type="capsule"/></default>'
    xml = f'<mujoco>{defaults}<asset><material name="floor"/></asset><worldbody>{POSTS}</worldbody></mujoco>'
    model = Visual.of(mujoco.MjSpec.from_string(xml)).model
    assert (model.geom_group.tolist(), model.geom_matid.tolist()) == ([STILL] * 2, [-1] * 2)
    np.testing.assert_array_equal(model.geom_pos, model.site_pos)


def test_visual_only_geoms_outlive_discardvisual():
    spec = feature(world=POSTS)
    spec.compiler.discardvisual = True
    assert Visual.of(spec).model.ngeom == 9


def test_sites_and_tendons_are_segments():
    visual = Visual.of(scene("tendon")[0], {"a": "posts", "b": "posts", "ball": "toy"})
    assert visual.segments[-3:] == ("posts", "toy", "rope")
    assert np.bincount(visual.geom_segment)[-3:].tolist() == [2, 2, 2]


@pytest.mark.parametrize(("name", "still"), [("spot_light", True), ("moving_light", False), ("aimed_light", False)])
def test_a_light_that_moves_leaves_no_backdrop(name, still):
    assert Visual.of(scene(name)[0]).is_still("eye") == still


SKIN = """<deformable><skin name="hide" vertex="0 0 0 1 0 0 0 1 0" face="0 1 2" inflate=".1">
  <bone body="ball" bindpos=".1 .2 .3" bindquat=".5 .5 .5 .5" vertid="0 1 2" vertweight="1 1 1"/></skin></deformable>"""


def test_a_skin_on_one_bone_is_where_mujoco_shows_it():
    spec = feature(more=SKIN)
    with pytest.warns(UserWarning, match="rigid pieces.*skin 'hide'"):
        visual = Visual.of(spec)
    model, piece = spec.compile(), np.flatnonzero(visual.model.geom_dataid == visual.model.nmesh - 1)[0]
    data, theirs = mujoco.MjData(model), mujoco.MjvScene(model, 100)
    mujoco.mj_forward(model, data)
    mujoco.mjv_updateScene(
        model, data, mujoco.MjvOption(), None, mujoco.MjvCamera(), mujoco.mjtCatBit.mjCAT_ALL, theirs
    )
    turn, corners = visual.at_rest.geom_xmat[piece].reshape(3, 3), visual.model.mesh_vert[-4:-1]
    np.testing.assert_allclose(
        visual.at_rest.geom_xpos[piece] + corners @ turn.T, theirs.skinvert.reshape(3, 3), atol=1e-5
    )


CLOTH = '<flexcomp name="cloth" {} count="2 2 1" spacing=".1 .1 .1" dim="2"><edge equality="true"/></flexcomp>'
AROUND = '<site site="a"/><geom geom="pin"/><site site="b"/>'


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"world": CLOTH}, "flex 'cloth' deforms"),
        ({"world": POSTS + '<geom name="pin" size=".1"/>', "more": ROPE.format("{}", AROUND)}, "tendon 'rope' wraps"),
        (
            {
                "assets": CUBE + '<material name="cube" texture="t"/>',
                "wedge": 'texcoord="0 0 1 0 0 1 1 1"',
                "world": '<geom name="die" {} type="mesh" mesh="wedge" material="cube"/>',
            },
            "geom 'die' has both",
        ),
    ],
)
def test_what_cannot_be_rendered_is_refused_by_name_unless_it_is_hidden(parts, message):
    shown, hidden = (feature(**{key: xml.format(group) for key, xml in parts.items()}) for group in ("", 'group="3"'))
    with pytest.raises(ValueError, match=message):
        Visual.of(shown)
    assert Visual.of(hidden).segments[0] == "background"
