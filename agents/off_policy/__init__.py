"""The agents that learn from replayed steps: DQN, DDPG and SAC."""
