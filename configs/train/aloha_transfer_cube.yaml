cpu:
  steps: 1_536_000
  checkpoint_every: 128_000
  num_envs: 128
  unroll_length: 25
  minibatches: 8
  epochs: 5
  policy_layers: [128, 128]
  value_layers: [128, 128]
  learning_rate: 0.0007
  discount: 0.98
  curve_episodes: 16
  test_episodes: 128
  # Short episodes spend fewer steps on a dropped object. The final test has the task's own length.
  env: {reward: dense, episode_length: 100}

gpu:
  steps: 81_920_000
  checkpoint_every: 4_096_000
  num_envs: 4096
  unroll_length: 25
  minibatches: 32
  epochs: 4
  policy_layers: [256, 256, 256]
  value_layers: [256, 256, 256]
  learning_rate: 0.0003
  discount: 0.98
  curve_episodes: 256
  test_episodes: 1024
  env: {reward: dense, episode_length: 150}
