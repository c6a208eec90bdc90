"""Holding a `policy` of the user's own to the environment's masks."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from agents.policies import Categorical


def heeding_masks(policy: Callable[..., Any]) -> Callable[..., Any]:
    """`policy`, with what x's mask forbids made impossible. If it is already, nothing changes."""

    @wraps(policy)
    def masked(agent: Any, x: Any, *args: Any, **kwargs: Any) -> Any:
        pi = policy(agent, x, *args, **kwargs)
        if not isinstance(pi, Categorical) or (mask := agent.x_layout.mask(x)) is None:
            return pi
        counts = agent.actions.counts
        return type(pi).from_logits(pi.side_by_side(counts), counts, mask)

    return masked
