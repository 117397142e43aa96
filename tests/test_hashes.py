import json

import numpy as np
import pytest

import jaxenvs
from jaxenvs import hashes
from jaxenvs.tasks.aloha import scene
from jaxenvs.tasks.aloha.task import TransferCube
from jaxenvs.transforms import AutoReset
from tests.helpers import BACKENDS, run_python

PRINT_HASHES = """
import json, jaxenvs
from jaxenvs import hashes
cases = [(task, backend) for task in jaxenvs.list_tasks() for backend in ("mujoco", "mjx")]
print(json.dumps({" ".join(case): hashes.fingerprint(hashes.hashed_env(*case)) for case in cases}))
"""


@pytest.fixture(scope="module")
def fresh_processes():
    return [json.loads(run_python("-c", PRINT_HASHES).splitlines()[-1]) for _ in range(2)]


def test_two_fresh_processes_agree(fresh_processes):
    assert fresh_processes[0] == fresh_processes[1]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("task", jaxenvs.list_tasks())
def test_a_task_gives_its_stored_rollout(task, backend, fresh_processes):
    entry = hashes.load(hashes.FILE).get(task, {}).get(backend)
    assert hashes.problems(entry, hashes.Fingerprint(*fresh_processes[0][f"{task} {backend}"])) == []


def test_a_small_change_to_gravity_is_caught():
    changed = scene.transfer_cube.__wrapped__()
    changed.model.opt.gravity *= 1.001

    class Heavier(TransferCube):
        scene = changed

    before = hashes.fingerprint(hashes.hashed_env("aloha_transfer_cube", "mujoco"))
    after = hashes.fingerprint(AutoReset()(Heavier(backend="mujoco", episode_length=30)))
    assert hashes.problems(hashes.updated(None, before), after)[0] == "the observations hash differs"
    assert before.hashes["actions"] == after.hashes["actions"]


def test_another_platform_is_held_to_the_trajectory():
    entry = {"trajectory": [[1.0, 2.0]], "platforms": {"elsewhere": {"actions": "a"}}}
    near, far = (hashes.Fingerprint({"actions": "b"}, [[1.0, value]]) for value in (2.0005, 2.002))
    assert hashes.problems(entry, near) == []
    assert hashes.problems(entry, far) == ["the first steps differ by more than 0.001"]
    assert (
        hashes.problems(None, near) == hashes.problems(entry | {"platforms": {}}, near) == ["no entry for any platform"]
    )
    assert set(hashes.updated(entry, near)["platforms"]) == {"elsewhere", hashes.platform_key()}
    assert set(hashes.updated(entry, far)["platforms"]) == {hashes.platform_key()}


def test_a_digest_covers_dtype_and_shape():
    arrays = [np.zeros(4, np.float32), np.zeros(4, np.int32), np.zeros((2, 2), np.float32), np.ones(4, np.float32)]
    assert len({hashes.digest(array) for array in arrays}) == 4
