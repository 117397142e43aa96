import contextlib
import http.client
import itertools
import socket
from types import SimpleNamespace

import jax
import mujoco
import numpy as np
import pytest
from mujoco.studio import messages, sim, sim_history
from mujoco.studio.web import web_server

import jaxenvs
from jaxenvs import cli
from jaxenvs.rendering import Appearance, Display, Visual
from jaxenvs.runners.players import StatePlayer
from jaxenvs.runners.viewer import studio
from jaxenvs.runners.viewer.frames import Frame, frames, model_of
from jaxenvs.runners.viewer.guard import own_page_only
from tests.bridges import own_tasks
from tests.helpers import run_python

XML = """<mujoco><worldbody><geom name="floor" type="box" size="1 1 0.1" rgba="0 0 1 1"/>
<body name="toy"><freejoint/><geom size="0.1" pos="0.2 0 0" rgba="1 0 0 0.5"/></body></worldbody></mujoco>"""


class Shown(own_tasks.Bare):
    """It succeeds once its point is past 1."""

    episode_length = 4
    visual = Visual.of(mujoco.MjSpec.from_string(XML))

    def simulate(self, world, action):
        result = super().simulate(world, action)
        return result._replace(success=result.world[0] > 1)

    def display(self, world):
        color = np.array([[0, 0, 0, 0], [0, 0, 0, 0], [0, 1, 0, 0.25]], np.float32)
        qpos = jax.numpy.array([world[0], 0, 0, 1, 0, 0, 0])
        return Display(self.visual, qpos, Appearance(color=color, size=2 + world[1]))


def test_ended_worlds_wait_and_then_the_next_seeds_begin_with_their_own_looks():
    task = Shown()
    player = StatePlayer(task, lambda carry, obs, key: (carry, np.ones(1, np.float32)))
    spawns = np.asarray(jax.vmap(task.draw_spawn)(jaxenvs.keys(range(5, 11))))
    lengths = np.floor((1 - spawns[:3, 0]) / 0.5) + 1
    assert len(set(lengths)) > 1
    *first, next_one = itertools.islice(frames(player, 5, 3, 0.1), int(lengths.max()) + 2)
    for step, frame in enumerate(first):
        np.testing.assert_allclose(frame.qpos[:, 0], spawns[:3, 0] + 0.5 * np.minimum(step, lengths), atol=1e-6)
    assert [frame.seconds for frame in first] == [0.1] * (len(first) - 1) + [1]
    assert first[-1].caption == f"Seeds 5 to 7, step {len(first) - 1}: 3 succeeded, 0 failed"
    np.testing.assert_array_equal(next_one.qpos[:, 0], spawns[3:, 0])
    fields, sizes = next_one.fields, 2 + spawns[3:, 1]
    np.testing.assert_allclose(fields["geom_size"][:, :, 0], np.stack([np.ones(3), 0.1 * sizes], axis=1))
    np.testing.assert_allclose(fields["geom_pos"][:, 1, 0], 0.2 * sizes)
    assert fields["geom_rgba"][0].tolist() == [[0, 0, 1, 1], [0.75, 0.25, 0, 0.5]]


def test_a_task_without_a_display_is_shown_as_it_is_simulated():
    task = own_tasks.Slide(episode_length=1)
    assert model_of(task).nq == 1 and model_of(task) is not task.scene.model
    frame = next(frames(StatePlayer(task, jaxenvs.random_policy(task)), 3, 1, 0.1))
    np.testing.assert_array_equal(frame.qpos[0], task.draw_spawn(jaxenvs.keys(3)))


def test_pusht_is_shown_by_its_shapes():
    task = jaxenvs.make("pusht")
    frame = next(frames(StatePlayer(task, jaxenvs.random_policy(task)), 0, 2, 0.1))
    assert frame.qpos.shape == (2, model_of(task).nq) and not np.array_equal(*frame.qpos)


def test_playback_keeps_real_time_and_obeys_the_controls(monkeypatch):
    clock, captions = SimpleNamespace(now=100.0), []
    monkeypatch.setattr(studio, "time", SimpleNamespace(monotonic=lambda: clock.now))
    playback = studio.Playback(lambda: (Frame(None, {}, 0.1, step) for step in itertools.count()), captions.append)
    playback.handle = SimpleNamespace(send_to_viewer=lambda message: None)
    playback.restart()

    def after(seconds):
        end = clock.now + seconds
        while clock.now < end:
            clock.now += playback.tick() + 0.003  # as if computing took time
        return captions[-1]

    assert after(9.95) == 100
    playback._on_control(messages.StepControlSnapshot(speed=50))
    assert after(9.9) == 150
    playback._on_control(messages.StepControlSnapshot(sim.PauseState.NORMAL_PAUSED))
    assert after(1) == 150
    playback._on_single_step(None)
    assert after(1) == 151
    playback._on_rewind(sim_history.SimHistorySnapshot(index=-10))
    playback._on_single_step(None)
    assert after(1) == 142
    playback._on_reset(None)
    assert after(1) == 0


@pytest.mark.parametrize(
    ("path", "headers", "status"),
    [
        ("/model", {}, 200),
        ("/model", {"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),  # through a tunnel
        ("/model", {"Origin": "http://another.invalid"}, 403),
        ("/model", {"Origin": "http://localhost:1"}, 403),
        ("/model", {"Origin": "null"}, 403),
        ("/model", {"Host": "localhost.another.invalid"}, 403),
        ("/drop", {}, 403),
    ],
)
def test_only_the_viewer_s_own_page_is_answered(path, headers, status):
    with own_page_only(lambda: None), socket.create_server(("127.0.0.1", 0)) as listening:
        server = web_server.WebServer(listening, mjb_data=b"model")
        with contextlib.closing(http.client.HTTPConnection(*listening.getsockname(), timeout=300)) as client:
            server.start()
            client.request("GET", path, headers=headers)
            found = client.getresponse().status
        server.stop()
    assert found == status


@pytest.mark.slow
def test_a_port_that_is_taken_is_named():
    code = "import sys; from jaxenvs import cli; sys.stderr = sys.stdout; assert cli.main(sys.argv[1:]) == 2"
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        said = run_python("-c", code, "view", f"{own_tasks.__file__}:Slide", "--port", port)
    assert f"error: Port {port} is already in use" in said and "Traceback" not in said


@pytest.mark.usefixtures("no_cache", "scratch_registry")
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["pusht", "--port", "70000"], "--port must be from 1 to 65535"),
        (["pusht", "--num-envs", "0"], "--num-envs must be from 1 to 256"),
        ([f"{own_tasks.__file__}:Bare"], "Bare has no 3-D scene. Give it a method `display"),
    ],
)
def test_bad_input_says_what_is_valid(arguments, message, capsys):
    assert cli.main(["view", *arguments]) == 2
    assert message in capsys.readouterr().err
