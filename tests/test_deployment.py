"""`policy.onnx` and `policy.tflite` give the agent's own actions, with no TensorFlow."""

import json

import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete

import pglab
from agents import InputError
from agents.experience.spaces import Spaces
from tests.helpers import python, slow, small

THREE = Box(-3, 3, (3,))
SCREEN = Dict(screen=Box(0, 255, (2, 12, 12), np.uint8), speed=THREE)

# One episode, a step at a time. A module that is None cannot be imported.
RUN = """
import json, sys
sys.modules.update(tensorflow=None, keras=None, pglab=None, agents=None)
import numpy as np, onnxruntime
from ai_edge_litert.interpreter import Interpreter

session = onnxruntime.InferenceSession("policy.onnx")
names = [output.name for output in session.get_outputs()]
lite = Interpreter("policy.tflite").get_signature_runner()
played = []
for policy in lambda **given: dict(zip(names, session.run(None, given))), lite:
    steps, memory = json.load(sys.stdin) if not played else start
    start, actions = (steps, memory), []
    for step in steps:
        given = {name: np.array([x], np.float32) for name, x in (step | memory).items()}
        outputs = policy(**given)
        memory = memory and {"memory": outputs["next_memory"][0]}
        actions.append(outputs["action"][0].tolist())
    played.append([actions, str(outputs["action"].dtype)])
print(json.dumps(played))
"""


@pytest.mark.parametrize(
    ("name", "observations", "actions", "masked", "settings"),
    [
        ("ppo", THREE, Discrete(4, start=-1), True, {"memory": "gru"}),
        slow("ppo", SCREEN, MultiDiscrete([2, 3]), True, {"memory": "lstm"}),
        slow("ppo", THREE, Box(-0.5, 2, (2, 2), np.float64), False, {}),
        slow("ppo", THREE, Box(0, 9, (2,), np.uint8), False, {}),
        slow("a2c", Discrete(5), MultiBinary(3), False, {}),
        slow("dqn", THREE, Discrete(4), True, {}),
        slow("sac", THREE, Box(-2, 2, (1,)), False, {}),
    ],
)
def test_both_runtimes_act_as_the_agent_does(
    name, observations, actions, masked, settings, tmp_path
):
    gain = {} if name == "dqn" else {"actor_kwargs": {"output_gain": 3.0}}
    agent = small(
        name, Spaces(observations, actions), normalize_observations=True, **gain, **settings
    )
    observations.seed(0)
    steps, expected, rng = [], [], np.random.default_rng(0)
    for _ in range(20):
        observation, mask = observations.sample(), None
        if masked:
            mask = rng.integers(2, size=agent.actions.output_size)
            mask[agent.actions.offsets + rng.integers(agent.actions.counts)] = 1
        expected.append(np.asarray(agent.decide(observation, greedy=True, mask=mask)))
        steps.append({"observations": spaces.flatten(observations, observation).tolist()})
        steps[-1] |= {"mask": mask.tolist()} if masked else {}
    assert len({action.tobytes() for action in expected}) > 1
    folder = pglab.export(agent, tmp_path / "out", formats=["onnx", "litert"])
    memory = {"memory": [0] * agent.x_layout.memory_size} if settings else {}
    printed = python("-c", RUN, cwd=folder, input=json.dumps([steps, memory])).stdout
    for played, dtype in json.loads(printed):
        np.testing.assert_allclose(played, expected, atol=1e-4)
        assert dtype == actions.dtype


def test_an_unknown_format_is_refused(tmp_path):
    with pytest.raises(InputError, match="format 'tflite'"):
        pglab.export(tmp_path, formats=["tflite"])
