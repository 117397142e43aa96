"""The policy that clone.py trains. It needs only NumPy, so it also runs beside the reference packages."""

from pathlib import Path

import numpy as np

Observation = dict[str, np.ndarray]


class Joints:
    """For ALOHA: the network reads the joints and the objects' poses, and gives half a second of joint targets."""

    demonstrations, chunk, weight_decay = 50, 25, 0.5

    def features(self, obs: Observation) -> np.ndarray:
        return np.hstack([obs["agent_pos"], obs["environment_state"]])

    def outputs(self, obs: Observation, actions: np.ndarray) -> np.ndarray:
        return actions

    def actions(self, obs: Observation, outputs: np.ndarray) -> np.ndarray:
        return outputs


class Pushes:
    """For PushT: the network reads the agent and the goal as the T sees them, and gives one move in the same frame.

    Points are complex numbers. Velocities are left out, or it would learn to copy its own motion.
    """

    demonstrations, chunk, weight_decay = 200, 1, 0.05

    def features(self, obs: Observation) -> np.ndarray:
        agent, turn = self._frame(obs)
        centre, goal = obs["environment_state"][:, :2] @ [1, 1j] + 45j * turn, 256 + 256j + 45j * np.exp(np.pi / 4 * 1j)
        here, shift = (agent - centre) / turn, (goal - centre) / turn
        error = np.c_[shift.real, shift.imag, 65 * np.angle(np.exp(np.pi / 4 * 1j) / turn)]
        size = np.linalg.norm(error, axis=1, keepdims=True) + 1
        return np.c_[here.real, here.imag, error / size, np.log(size)]

    def outputs(self, obs: Observation, actions: np.ndarray) -> np.ndarray:
        agent, turn = self._frame(obs)
        moves = (actions @ [1, 1j] - agent[:, None]) / turn[:, None]
        return np.stack([moves.real, moves.imag], axis=-1)

    def actions(self, obs: Observation, outputs: np.ndarray) -> np.ndarray:
        agent, turn = self._frame(obs)
        targets = agent[:, None] + outputs @ [1, 1j] * turn[:, None]
        return np.clip(np.stack([targets.real, targets.imag], axis=-1), 0, 512)

    def _frame(self, obs: Observation) -> tuple[np.ndarray, np.ndarray]:
        return obs["agent_pos"] @ [1, 1j], np.exp(1j * obs["environment_state"][:, 2])


ENCODINGS = {"aloha_transfer_cube": Joints(), "pusht": Pushes()}


class Policy:
    """A network that gives a chunk of actions [N, k, A] for a batch of "state" observations."""

    def __init__(self, path: Path) -> None:
        with np.load(path) as file:
            self.weights = dict(file)
        self.task = str(self.weights["task"])

    def __call__(self, obs: Observation) -> np.ndarray:
        weights, encoding = self.weights, ENCODINGS[self.task]
        x = (encoding.features(obs) - weights["input_mean"]) / weights["input_scale"]
        for layer in range(weights["layers"]):
            x = (np.maximum(x, 0) if layer else x) @ weights[f"kernel_{layer}"] + weights[f"bias_{layer}"]
        outputs = x.reshape(len(x), encoding.chunk, -1) * weights["output_scale"] + weights["output_mean"]
        return encoding.actions(obs, outputs).astype(np.float32)
