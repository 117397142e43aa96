cpu:
  steps: 600_000
  checkpoint_every: 40_000
  num_envs: 64
  unroll_length: 25
  minibatches: 8
  epochs: 6
  policy_layers: [64, 64]
  value_layers: [128, 128]
  learning_rate: 0.001
  discount: 0.95
  curve_episodes: 16
  test_episodes: 128

gpu:
  steps: 20_480_000
  checkpoint_every: 2_048_000
  num_envs: 4096
  unroll_length: 25
  minibatches: 32
  epochs: 4
  policy_layers: [128, 128]
  value_layers: [256, 256, 256]
  learning_rate: 0.0005
  discount: 0.95
  curve_episodes: 256
  test_episodes: 1024
