cpu:
  steps: 102_400
  checkpoint_every: 12_800
  num_envs: 128
  unroll_length: 10
  minibatches: 8
  epochs: 8
  policy_layers: [64, 64]
  value_layers: [64, 64]
  learning_rate: 0.002
  discount: 0.9
  curve_episodes: 16
  test_episodes: 128

gpu:
  steps: 1_024_000
  checkpoint_every: 204_800
  num_envs: 1024
  unroll_length: 10
  minibatches: 8
  epochs: 4
  policy_layers: [64, 64]
  value_layers: [64, 64]
  learning_rate: 0.001
  discount: 0.9
  curve_episodes: 256
  test_episodes: 1024
