import pytest

from benchmarks.lerobot_eval import small_checkpoint
from tests.lerobot.helpers import evaluate, video_of


# LeRobot's default is to step the batch in a second process, which xArm's case tries.
@pytest.mark.parametrize(("task", "apart"), [("aloha_insertion", "false"), ("pusht", "false"), ("xarm_lift", "true")])
def test_lerobot_trains_act_on_a_recording_and_evaluates_the_checkpoint(task, apart, tmp_path):
    found = evaluate(
        tmp_path / "eval",
        f"--policy.path={small_checkpoint(task, tmp_path, '--image-size', 48, 64)}",
        f"--env.task={task}",
        "--env.observation_height=48",
        "--env.observation_width=64",
        "--env.episode_length=15",
        "--eval.n_episodes=4",
        "--eval.batch_size=2",
        f"--eval.use_async_envs={apart}",
    )
    assert found["successes"] == [False] * 4
    assert [video_of(path)[1].shape for path in found["video_paths"]] == [(15, 48, 64, 3)] * 4
