"""Recordings merge with stand-ins that are described as LeRobot's public datasets are."""

import json

import numpy as np
import pytest
from lerobot.datasets import LeRobotDataset, merge_datasets

import jaxenvs
from tests.lerobot.helpers import load, record, with_policy

JOINTS = "waist", "shoulder", "elbow", "forearm_roll", "wrist_angle", "wrist_rotate", "gripper"
MOTORS = [f"{side}_{joint}" for side in ("left", "right") for joint in JOINTS]

# lerobot/aloha_sim_transfer_cube_human and lerobot/pusht: robot, rate, camera, its size, names and outcomes.
PUBLIC = {
    "aloha_transfer_cube": ("aloha", 50, "observation.images.top", (480, 640, 3), MOTORS, ["done"]),
    "pusht": ("unknown", 10, "observation.image", (96, 96, 3), ["motor_0", "motor_1"], ["reward", "done", "success"]),
}


def stand_in(task, root):
    """Write two black frames, with the meta/info.json of a dataset that was converted from LeRobot's version 2."""
    robot, fps, camera, size, names, outcomes = PUBLIC[task]
    vector = {"dtype": "float32", "shape": (len(names),), "names": {"motors": names}}
    features = {"observation.state": vector, "action": vector}
    for name in outcomes:
        features[f"next.{name}"] = {"dtype": "float32" if name == "reward" else "bool", "shape": (1,), "names": None}
    frame = {name: np.zeros(feature["shape"], feature["dtype"]) for name, feature in features.items()}
    features[camera] = {"dtype": "video", "shape": size, "names": ["height", "width", "channel"]}
    writer = LeRobotDataset.create("local/public", fps, features, root=root, robot_type=robot, streaming_encoding=True)
    for _ in range(2):
        writer.add_frame(frame | {camera: np.zeros(size, np.uint8), "task": jaxenvs.make(task).instruction})
    writer.save_episode()
    writer.finalize()

    info = json.loads((root / "meta/info.json").read_text())
    video = {"video.fps": float(fps), "video.codec": "av1", "video.pix_fmt": "yuv420p", "video.is_depth_map": False}
    info["features"] = {name: feature | {"fps": float(fps)} for name, feature in info["features"].items()}
    info["features"][camera] = features[camera] | {"video_info": video | {"has_audio": False}}
    (root / "meta/info.json").write_text(json.dumps(info | {"fps": float(fps)}))
    return load(root)


@pytest.mark.parametrize("task", PUBLIC)
def test_a_recording_like_a_public_dataset_merges_with_it(task, tmp_path, monkeypatch):
    public, camera = stand_in(task, tmp_path / "public"), PUBLIC[task][2]
    policy = with_policy(monkeypatch, lambda obs: obs["agent_pos"])
    assert record(task, tmp_path / "ours", "--episodes", 2, "--like", public.root, *policy) == 0
    ours = load(tmp_path / "ours")
    merged = merge_datasets([public, ours], "local/merged", output_dir=tmp_path / "merged")
    assert (merged.num_episodes, len(merged), len(merged.meta.tasks)) == (3, 8, 1)
    assert merged[1][camera].max() < 0.02 < merged[7][camera].max()
    for name in (camera, "observation.state", "action"):
        np.testing.assert_array_equal(merged[7][name], ours[5][name])


def test_the_names_are_the_public_ones_by_default_too(tmp_path, monkeypatch):
    public = stand_in("pusht", tmp_path / "public")
    assert (
        record("pusht", tmp_path / "ours", "--episodes", 1, *with_policy(monkeypatch, lambda obs: obs["agent_pos"]))
        == 0
    )
    ours = load(tmp_path / "ours")
    assert (ours.fps, ours.meta.robot_type) == (public.fps, public.meta.robot_type)
    for name, feature in public.features.items():
        assert all(ours.features[name][key] == feature[key] for key in ("dtype", "shape", "names"))


def test_data_that_would_be_mislabelled_is_refused(tmp_path, capsys):
    public = stand_in("aloha_transfer_cube", tmp_path / "public")
    for task, options, message in [
        ("aloha_insertion", ["--control", "ee_delta"], "action has the names ['left_waist'"),
        ("aloha_insertion", ["--image-size", 96], "has the shape [480, 640, 3], but here [96, 96, 3]"),
        ("aloha_insertion", ["--cameras", "angle"], "(see --cameras and --save): 'observation.images.top'"),
        ("xarm_lift", [], "has 50.0 frames a second, but the task takes 12.5"),
    ]:
        assert record(task, tmp_path / "ours", "--episodes", 1, "--like", public.root, *options) == 2
        assert message in capsys.readouterr().err and not (tmp_path / "ours").exists()
