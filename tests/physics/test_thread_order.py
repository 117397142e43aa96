"""A GPU runs a kernel's threads in any order, so results must keep their bits when Warp's CPU runs them backwards.

The solver that a GPU uses has no CPU branch, so the physics is compared where the solver takes over.
"""

import contextlib
import dataclasses
import functools
import pickle
import sys
from unittest import mock

import jax
import numpy as np
import pytest
import warp as wp
from mujoco.mjx.third_party.mujoco_warp._src import solver
from warp._src import codegen

import jaxenvs
from benchmarks import workloads
from jaxenvs import rendering
from jaxenvs.physics import engine_mjx
from jaxenvs.rendering import calls, renderer
from tests.helpers import assert_same_bits, run_python, visual

pytestmark = pytest.mark.slow

# The last has too few rows for its contacts, so that thinning has to choose.
SCENES = [("aloha_insertion", 336), ("xarm_peg_in_box", 336), ("aloha_insertion", 120)]
ROW_FIELDS = ("type", "J", "D", "aref", "frictionloss", "pos", "margin", "vel")
CONTACT_FIELDS = ("geom", "pos", "frame", "dist", "dim", "friction", "efc_address")


def run_threads_backwards():
    wp.init()
    wp.config.kernel_cache_dir += "-backwards"  # a kernel's hash does not cover this template
    for kind, size in (("int", "(int)bounds.size"), ("size_t", "bounds.size")):
        loop = f"for ({kind} task_index = 0; task_index < {size}; ++task_index)"
        assert loop in codegen.cpu_module_template_forward
        backwards = f"for ({kind} task_index = {size}; task_index-- > 0;)"
        codegen.cpu_module_template_forward = codegen.cpu_module_template_forward.replace(loop, backwards)


@functools.cache
def crowded_worlds(task):
    """Return engine inputs from the ends and middles of episodes that grasp, and that crash into things."""
    env = jaxenvs.make(task, backend="mujoco")
    spawn, action = map(
        np.concatenate, zip(*(workloads.record(task, k, range(2)) for k in workloads.KINDS), strict=True)
    )

    def step(state, action):
        world = state.world.physics
        return env.step(state, action)[0], (world.qpos, world.qvel)

    states = jax.jit(jax.vmap(lambda s, a: jax.lax.scan(step, env.reset(jax.random.key(0), s)[0], a)[1]))(spawn, action)
    states = np.concatenate(np.concatenate(states, axis=-1)[:, :: env.episode_length // 5])
    return np.hstack([states, np.tile(env.scene.idle_row[states.shape[1] :], (len(states), 1))])


def solver_inputs(task, max_rows, rows, deterministic):
    """Return, for each world, its rows and its contacts in the order that the solver would take them."""
    scene = dataclasses.replace(jaxenvs.make(task).scene, max_rows=max_rows)
    batch = engine_mjx.Batch(scene, (), deterministic, len(rows))
    batch.put(wp.array(rows, dtype=float))
    batch.begin()
    with mock.patch.object(solver, "solve", side_effect=StopIteration), contextlib.suppress(StopIteration):
        batch.substep()
    data, worlds = batch.data, []
    for world in np.flatnonzero(data.overflow.numpy() == 0):
        first, count = sum(n.numpy()[world] for n in (data.ne, data.nf, data.nl)), data.nefc.numpy()[world]
        contacts = data.efc.id.numpy()[world, first:count]
        worlds.append(
            {
                "rows": [getattr(data.efc, name).numpy()[world, :count].copy() for name in ROW_FIELDS],
                "contacts": [getattr(data.contact, name).numpy()[contacts] for name in CONTACT_FIELDS],
                "rest": [array.numpy()[world].copy() for array in (data.M, data.qfrc_smooth, data.dof_frictionadr)],
            }
        )
    return worlds, int((data.contact.type.numpy()[: data.nacon.numpy()[0]] == 0).sum())


def pictures(qpos):
    """Return images by a still and by a moving camera, and the order in which the last one's edges were queued."""
    made = []
    with mock.patch.object(calls, "_renderers", lambda *key: made.append(renderer.Renderer(*key)) or made[-1]):
        found = [
            jax.device_get(
                jax.vmap(lambda q, view=view: rendering.draw(visual("aloha_insertion"), q, *view, True))(qpos)
            )
            for view in (("top", (360, 480)), ("left_wrist", (48, 64)))
        ]
    edges = made[-1].pixels
    return [tuple(picture) for picture in found], edges.entries.numpy()[: edges.length.numpy()[0]].copy()


def results(inputs):
    found = {(*scene, on): solver_inputs(*scene, inputs[scene[0]], on) for scene in SCENES for on in (True, False)}
    return found | {"pictures": pictures(inputs["aloha_insertion"][2:4, : visual("aloha_insertion").model.nq])}


@pytest.fixture(scope="module")
def both_ways(tmp_path_factory):
    inputs, path = {task: crowded_worlds(task) for task, _ in SCENES}, tmp_path_factory.mktemp("threads") / "results"
    path.write_bytes(pickle.dumps(inputs))
    run_python("-m", "tests.physics.test_thread_order", path, JAX_PLATFORMS="cpu")
    with wp.ScopedDevice("cpu"), jax.default_device(jax.devices("cpu")[0]):
        return results(inputs), pickle.loads(path.read_bytes())


@pytest.mark.parametrize("scene", SCENES, ids=str)
def test_contacts_and_rows_keep_their_bits(both_ways, scene):
    (forwards, left_out), (backwards, _) = (found[*scene, True] for found in both_ways)
    assert len(forwards) > 15 and max(len(world["rows"][0]) for world in forwards) > 80
    assert left_out > 0 or scene[1] == 336
    assert_same_bits(backwards, forwards)


@pytest.mark.parametrize("part", ["rows", "contacts"])
@pytest.mark.parametrize("scene", SCENES, ids=str)
def test_without_the_ordering_they_do_not(both_ways, scene, part):
    forwards, backwards = ([world[part] for world in found[*scene, False][0]] for found in both_ways)
    with pytest.raises(AssertionError, match="not equal"):
        assert_same_bits(backwards, forwards)


def test_images_keep_their_bits_though_the_rays_are_queued_in_another_order(both_ways):
    (forwards, queue), (backwards, other_queue) = (found["pictures"] for found in both_ways)
    assert queue.tolist() != other_queue.tolist() and sorted(queue) == sorted(other_queue)
    assert_same_bits(backwards, forwards)


if __name__ == "__main__":
    run_threads_backwards()
    with open(sys.argv[1], "r+b") as file:  # noqa: PTH123
        found = results(pickle.load(file))
        file.seek(0)
        pickle.dump(found, file)
