cpu:
  steps: 25_600
  checkpoint_every: 6400
  num_envs: 64
  unroll_length: 10
  minibatches: 4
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
