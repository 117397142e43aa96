cpu:
  steps: 10_240_000
  checkpoint_every: 1_024_000
  num_envs: 512
  unroll_length: 20
  minibatches: 16
  epochs: 3
  policy_layers: [64, 64, 64]
  value_layers: [64, 64, 64]
  learning_rate: 0.001
  discount: 0.98
  curve_episodes: 64
  test_episodes: 256

gpu:
  steps: 409_600_000
  checkpoint_every: 20_480_000
  num_envs: 8192
  unroll_length: 20
  minibatches: 32
  epochs: 4
  policy_layers: [256, 256, 256]
  value_layers: [256, 256, 256]
  learning_rate: 0.0003
  discount: 0.98
  curve_episodes: 512
  test_episodes: 1024
