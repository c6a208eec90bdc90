"""An environment's spaces and steps, as the numbers that an agent learns from."""
