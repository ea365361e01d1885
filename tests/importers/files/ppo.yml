# The RL Zoo's tuned values for these tasks.
default:
  policy: MlpPolicy
  n_timesteps: !!float 1e6

atari:
  policy: CnnPolicy
  n_timesteps: !!float 1e7
  env_wrapper:
    - stable_baselines3.common.atari_wrappers.AtariWrapper
  frame_stack: 4
  n_envs: 8
  n_steps: 128
  batch_size: 256
  n_epochs: 4
  learning_rate: lin_2.5e-4
  clip_range: lin_0.1
  ent_coef: 0.01

CartPole-v1:
  policy: MlpPolicy
  n_timesteps: !!float 1e5
  n_envs: 8
  n_steps: 32
  batch_size: 256
  n_epochs: 20
  gamma: 0.98
  gae_lambda: 0.8
  learning_rate: lin_0.001
  clip_range: lin_0.2

LunarLander-v3: &lander
  policy: MlpPolicy
  n_timesteps: !!float 1e6
  n_envs: 16
  n_steps: 1024
  batch_size: 64
  n_epochs: 4
  gamma: 0.999
  gae_lambda: 0.98
  ent_coef: 0.01

LunarLanderContinuous-v3:
  <<: *lander

Pendulum-v1:
  policy: MlpPolicy
  n_timesteps: !!float 1e5
  n_envs: 4
  n_steps: 1024
  gamma: 0.9
  learning_rate: 1e-3
  use_sde: True
  sde_sample_freq: 4
  target_kl: 0.1
