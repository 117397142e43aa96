seed: 1337
rollout_batch_size: 1
n_obs_steps: 1

env:
  name: simxarm
  task: push
  from_pixels: true
  pixels_only: false
  image_size: 84
  action_repeat: 2
  episode_length: 25
