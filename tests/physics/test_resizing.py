"""The factor "size" on a model: its constants, its motion and its starts."""

import copy

import jax
import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose

from jaxenvs import physics
from jaxenvs.physics import extents
from jaxenvs.physics.resizing import resized_qpos
from jaxenvs.physics.scaling import scaled_fields
from tests.helpers import SLOW_MJX, assert_same_bits, pick, quick_jit


def jointed(size=1.0, mass=1.0, round_shapes=("cylinder", "ellipsoid"), extra=""):
    """An object with every kind of joint, written out at a size and a density, beside a driven arm."""

    def at(*lengths):
        return " ".join(str(size * length) for length in lengths)

    return mujoco.MjModel.from_xml_string(f"""
    <mujoco>
      <option><flag nativeccd="disable"/></option>
      <default><default class="object"><geom density="{1000 * mass}"/></default></default>
      <worldbody>
        <geom name="floor" type="plane" size="2 2 0.1"/>
        <body name="arm" pos="1 0 1"><joint name="arm" type="slide" axis="1 0 0"/><geom size="0.1"/></body>
        <body name="root" pos="0 0 0.2" euler="10 20 0" childclass="object">
          <freejoint/>
          <geom type="box" pos="{at(0.01, 0, 0.02)}" size="{at(0.05, 0.03, 0.02)}"/>
          <geom type="{round_shapes[0]}" pos="{at(-0.1, 0, 0)}" euler="0 50 0" size="{at(0.02, 0.04)}"/>
          <site name="zone" pos="{at(0.01, 0, 0)}" size="{at(0.09, 0.09, 0.09)}"/>
          <body name="drawer" pos="{at(0.1, 0, 0)}" euler="0 0 30">
            <joint name="drawer" type="slide" axis="0 1 1" range="{at(-0.02, 0.03)}" ref="{at(0.01)}"
                   springref="{at(0.02)}" stiffness="5" armature="{0.1 * mass * size**3}"/>
            <joint pos="{at(-0.03, 0, 0)}" axis="0 1 0" ref="10" range="-30 40" armature="{1e-4 * mass * size**5}"/>
            <geom type="capsule" euler="90 0 0" size="{at(0.015, 0.03)}"/>
            <body name="tip" pos="{at(0.08, 0, 0)}">
              <joint type="ball" pos="{at(-0.04, 0, 0)}" range="0 20"/>
              <geom type="{round_shapes[1]}" size="{at(0.03, 0.02, 0.01)}"/>
              <geom pos="{at(0, 0.04, 0)}" size="{at(0.015)}"/>
              <site name="tip" pos="{at(0, 0, 0.02)}" size="{at(0.01, 0.01, 0.01)}"/>
            </body>
          </body>
        </body>
      </worldbody>
      <actuator><motor joint="arm"/></actuator>
      <sensor><framepos objtype="site" objname="tip"/><contact geom1="floor" subtree2="root"/></sensor>
      {extra}
    </mujoco>""")


def resized(model, size):
    other = copy.copy(model)
    for name, values in jax.device_get(quick_jit(lambda f: scaled_fields(model, {"size": f}))(size)).items():
        getattr(other, name)[:] = values
    return other


def posed(model, qpos):
    data = mujoco.MjData(model)
    data.qpos = qpos
    mujoco.mj_forward(model, data)
    return data


def test_every_constant_is_that_of_a_model_compiled_at_that_size_and_density():
    model, compiled = jointed(), jointed(1.3, 0.7)
    fields = quick_jit(lambda scales: scaled_fields(model, scales))({"size": 1.3, "mass": 0.7})
    unread = {"bvh_aabb", "dof_length"}  # by an engine without the midphase, and without sleep
    for name in set(dir(model)) - unread:
        if isinstance(value := getattr(model, name), np.ndarray) and value.dtype.kind == "f":
            assert_allclose(fields.get(name, value), getattr(compiled, name), rtol=1e-5, atol=1e-9, err_msg=name)


@pytest.mark.parametrize("backend", SLOW_MJX)
def test_a_world_moves_and_senses_as_a_model_compiled_at_its_size_and_alike_in_any_batch(backend):
    shapes, sizes = ("capsule", "box"), np.float32([0.7, 1, 1.5])
    scene = physics.Scene(jointed(round_shapes=shapes), substeps=130)

    @jax.vmap
    def fall(size):
        qpos = resized_qpos(scene.model, scene.model.qpos0.astype(np.float32), size)
        state = physics.PhysicsState.at_rest(scene, qpos, sense=False).replace(scales={"size": size})
        return qpos, *physics.step(scene, state, physics.Controls(np.zeros(1)), backend=backend)

    starts, ends, faults = results = jax.device_get(jax.jit(fall)(sizes))
    assert not faults.any()
    for size, start, qpos, sensordata in zip(sizes, starts, ends.qpos, ends.sensordata, strict=True):
        model = jointed(float(size), round_shapes=shapes)
        data = posed(model, start)
        mujoco.mj_step(model, data, 130)
        mujoco.mj_forward(model, data)
        assert data.sensordata[3] > 0
        assert_allclose(qpos, data.qpos, atol=2e-3)
        assert_allclose(sensordata, data.sensordata, atol=2e-4)
    if backend == "mjx":  # a slow test
        assert_same_bits(jax.jit(fall)(sizes[2:]), pick(results, [2]))


@pytest.mark.slow
def test_an_object_in_any_pose_keeps_the_height_of_its_lowest_point():
    rng, model, larger = np.random.default_rng(0), jointed(), jointed(1.4)
    starts = np.float32(rng.uniform(-1, 1, (40, model.nq)))
    starts[:, 3] += 3
    place = jax.jit(jax.vmap(lambda qpos: resized_qpos(model, qpos, np.float32(1.4))))

    def height(model, qpos):
        return min(
            mujoco.mj_geomDistance(model, posed(model, qpos), 0, geom, 9, None) for geom in range(2, model.ngeom)
        )

    moved = np.asarray(place(starts))
    assert_allclose([height(larger, qpos) for qpos in moved], [height(model, qpos) for qpos in starts], atol=2e-6)
    assert_same_bits(moved[:, 1:3], starts[:, 1:3])
    assert_same_bits(place(starts[-1:]), moved[-1:])


def cubes(count, extra=""):
    cube = (
        '<body name="{0}"><freejoint/><geom type="box" size="0.02 0.02 0.02"/><site name="{0}" pos="0 0.02 0"/></body>'
    )
    return mujoco.MjModel.from_xml_string(f"""
    <mujoco>
      <worldbody>
        <geom type="plane" size="2 2 0.1"/>{"".join(map(cube.format, range(count)))}
        <body name="hand" pos="0 0 0.1" mocap="true"><site name="hand"/></body>
      </worldbody>
      {extra}
    </mujoco>""")


def upright(positions):
    return np.float32([[*position, 1, 0, 0, 0] for position in positions]).ravel()


def test_a_stack_stays_one_and_neighbours_move_apart_only_if_they_must():
    model, row = cubes(6), [(0, 0, 0.02), (0.045, 0, 0.02), (0.11, 0, 0.02)]
    start = upright([*row, (0, 1, 0.02), (0.01, 1, 0.06), (1, 1, 0.52)])
    place = quick_jit(jax.vmap(lambda size: resized_qpos(model, start, size)))
    small, same, large = np.asarray(place(np.float32([0.5, 1, 1.5]))).reshape(3, 6, 7)[..., :3]
    assert_same_bits(upright(same), start)
    assert_allclose(small[:, 2], [0.01, 0.01, 0.01, 0.01, 0.03, 0.51], atol=1e-7)
    assert_allclose(small[:, 0], [0, 0.045, 0.11, 0.0025, 0.0075, 1], atol=1e-7)
    assert_allclose(large[:, 2], [0.03, 0.03, 0.03, 0.03, 0.09, 0.53], atol=1e-7)
    # The third is clear of the second until that has made room for the first.
    assert_allclose(np.diff(large[:3, 0]), [1.5 * 0.045, 1.5 * 0.065], atol=1e-7)
    assert_allclose(large[5, :2], [1, 1])


@pytest.mark.parametrize(
    "tie",
    ['weld body1="0" body2="hand"', 'connect body1="0" body2="hand" anchor="0 0.02 0"', 'weld site1="0" site2="hand"'],
)
def test_a_held_object_grows_about_the_point_that_is_held(tie):
    model = cubes(1, f"<equality><{tie}/></equality>")
    start = model.qpos0 + np.r_[0, -0.02, 0.1, 0, 0, 0, 0] * ("site" in tie)
    qpos = quick_jit(lambda size: resized_qpos(model, np.float32(start), size))(2.0)
    data = posed(resized(model, 2.0), qpos)
    assert np.abs(qpos - start).max() > 0.01
    assert_allclose(data.efc_pos[:3], 0, atol=1e-7)


MESH = '<asset><mesh name="rock" vertex="0 0 0 1 0 0 0 1 0 0 0 1"/></asset>'
ROCK = '<worldbody><body><freejoint/><geom name="rock" type="mesh" mesh="rock" {}/></body></worldbody>'


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (MESH + ROCK.format(""), "geom 'rock' collides as a mesh"),
        ('<tendon><spatial name="cord"><site site="0"/><site site="hand"/></spatial></tendon>', "tendon 'cord'"),
        ('<equality><weld name="glue" body1="0" body2="1"/></equality>', "equality 'glue' ties"),
        ('<equality><weld body1="0"/><weld name="more" body1="0" body2="hand"/></equality>', "size: equality 'more'"),
    ],
    ids=["mesh", "tendon", "glued", "held_twice"],
)
def test_what_cannot_be_resized_is_refused_by_name(extra, message):
    with pytest.raises(ValueError, match=message):
        scaled_fields(cubes(2, extra), {"size": np.float32(2)})


def test_a_mesh_that_is_only_seen_is_no_obstacle():
    model = cubes(1, MESH + ROCK.format('contype="0" conaffinity="0"'))
    assert extents.colliders(model).tolist() == [True, True, False]
    assert_allclose(resized(model, 2.0).body_mass, 8 * model.body_mass, rtol=1e-6)


def test_a_scene_without_a_free_object_stays_as_it_is():
    model = cubes(0, '<worldbody><body><joint type="slide"/><geom size="0.1"/></body></worldbody>')
    assert resized_qpos(model, np.float32([0.5]), np.float32(2)).tolist() == [0.5]
    assert not scaled_fields(model, {"size": np.float32(2)})
