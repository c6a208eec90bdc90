"""MinAtar's and MiniGrid's tasks, as IDs that `pglab` can take."""

import gymnasium as gym
import minatar.gym
from minigrid.wrappers import ImgObsWrapper

minatar.gym.register_envs()
# The image alone, as in the Zoo. The task's other parts are a heading and a sentence.
gym.register("DoorKey-5x5-v0", lambda **_: ImgObsWrapper(gym.make("MiniGrid-DoorKey-5x5-v0")))
