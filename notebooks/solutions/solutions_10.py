"""Solutions to notebook 10."""

import numpy as np


def next_belief(belief, chain, emissions, observation):
    # First the state moves, and then Bayes' rule weighs each state by what was seen.
    weighted = (belief @ chain) * emissions[:, observation]
    return weighted / weighted.sum()


def stack_frames(frames, ended, depth):
    stacks, stack = [], np.zeros(depth)
    for t, frame in enumerate(frames):
        stacks.append(np.append(stack[1:], frame))
        stack = np.zeros(depth) if ended[t] else stacks[t]
    return stacks
