"""Learn xarm_reach with PPO in plain torch: `python examples/torch_ppo.py`."""

import argparse
import time

import torch
from torch import nn

import jaxenvs
from jaxenvs.bridges.torch import TorchEnv

HORIZON, EPOCHS, MINIBATCHES = 10, 8, 4
DISCOUNT, GAE_LAMBDA, CLIP = 0.9, 0.9, 0.2


def features(obs: dict[str, torch.Tensor]) -> torch.Tensor:
    return 5 * obs["environment_state"]  # from metres to numbers near 1


def mlp(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, 64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, outputs))


class Agent(nn.Module):
    def __init__(self, inputs: int, actions: int) -> None:
        super().__init__()
        self.actor, self.critic = mlp(inputs, actions), mlp(inputs, 1)
        self.log_std = nn.Parameter(torch.full((actions,), -1.0))

    def policy(self, x: torch.Tensor) -> torch.distributions.Normal:
        return torch.distributions.Normal(self.actor(x), self.log_std.exp(), validate_args=False)

    def value(self, x: torch.Tensor) -> torch.Tensor:
        return self.critic(x).squeeze(-1)


@torch.no_grad()
def collect(env: TorchEnv, agent: Agent, x: torch.Tensor) -> tuple[torch.Tensor, list[torch.Tensor]]:
    """Act for `HORIZON` steps from the features `x`. Return the next features, and the samples to learn from."""
    steps = []
    for _ in range(HORIZON):
        policy = agent.policy(x)
        action = policy.sample()
        obs, reward, terminated, truncated, info = env.step(action)
        # After an end `obs` opens a new episode, so the value of where the action led comes from `final_obs`.
        error = reward + DISCOUNT * ~terminated * agent.value(features(info["final_obs"])) - agent.value(x)
        steps.append((x, action, policy.log_prob(action).sum(-1), error, terminated | truncated))
        x = features(obs)

    seen, actions, log_probs, advantages, done = map(torch.stack, zip(*steps, strict=True))
    for t in reversed(range(HORIZON - 1)):
        advantages[t] += DISCOUNT * GAE_LAMBDA * ~done[t] * advantages[t + 1]
    returns = advantages + agent.value(seen)
    advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    return x, [part.flatten(0, 1) for part in (seen, actions, log_probs, advantages, returns)]


def learn(agent: Agent, optimizer: torch.optim.Optimizer, samples: list[torch.Tensor]) -> None:
    for _ in range(EPOCHS):
        for rows in torch.randperm(len(samples[0]), device=samples[0].device).chunk(MINIBATCHES):
            x, action, log_prob, advantage, target = (part[rows] for part in samples)
            ratio = (agent.policy(x).log_prob(action).sum(-1) - log_prob).exp()
            gain = torch.min(ratio * advantage, ratio.clamp(1 - CLIP, 1 + CLIP) * advantage)
            optimizer.zero_grad()
            ((agent.value(x) - target).square() - gain).mean().backward()
            optimizer.step()


@torch.no_grad()
def success_rate(env: TorchEnv, agent: Agent, seed: int) -> float:
    """Return the share of worlds that end an episode of the policy's mean actions at the goal."""
    obs, _ = env.reset(seed=seed)
    while True:
        obs, _, _, truncated, info = env.step(agent.actor(features(obs)))
        if truncated.any():
            return info["is_success"].float().mean().item()


def main(worlds: int, updates: int) -> float:
    start = time.perf_counter()
    torch.manual_seed(0)
    torch.set_num_threads(1)  # the networks are small, and idle torch threads spin on the cores that simulate
    env = TorchEnv(jaxenvs.make("xarm_reach"), worlds, final_obs=True)
    x = features(env.reset(seed=0)[0])
    agent = Agent(x.shape[1], env.action_space.shape[1]).to(env.device)
    optimizer = torch.optim.Adam(agent.parameters(), lr=1e-3)
    for update in range(1, updates + 1):
        x, samples = collect(env, agent, x)
        learn(agent, optimizer, samples)
        if update % 10 == 0:
            print(f"{update * HORIZON * worlds:>8,} steps  mean value {samples[-1].mean():6.2f}", flush=True)
    success = success_rate(env, agent, seed=worlds)  # seeds that training has not had
    print(f"success {success:.0%} after {time.perf_counter() - start:.0f} s")
    return success


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--worlds", type=int, default=64)
    parser.add_argument("--updates", type=int, default=60)
    main(**vars(parser.parse_args()))
