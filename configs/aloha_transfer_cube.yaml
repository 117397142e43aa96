seed: 1337
rollout_batch_size: 1
n_obs_steps: 1

env:
  name: aloha
  task: sim_transfer_cube
  from_pixels: true
  pixels_only: false
  image_size: [3, 480, 640]
  action_repeat: 1
  episode_length: 400
