seed: 1337
rollout_batch_size: 1
n_obs_steps: 1

env:
  name: pusht
  task: pusht
  from_pixels: true
  pixels_only: false
  image_size: 96
  action_repeat: 1
  episode_length: 300
