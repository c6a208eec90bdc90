import json

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

import agents
import pglab
from agents import InputError
from agents.experience import space_json
from agents.experience.spaces import Observations, action_codec
from play import play_qlearning
from tests.helpers import NAMES, small, small_settings, weights
from tests.probes import Probe

shapes = st.lists(st.integers(1, 3), max_size=3).map(tuple)
bounds = st.sampled_from(
    [(-1, 1), (100, 200), (0, np.inf), (-np.inf, 3), (-np.inf, np.inf), (2, 2)]
)
boxes = st.one_of(
    st.builds(
        lambda b, shape, dtype: spaces.Box(*b, shape, dtype),
        bounds,
        shapes,
        st.sampled_from([np.float16, np.float32, np.float64]),
    ),
    st.builds(spaces.Box, st.just(0), st.just(1), shapes, st.sampled_from([np.uint8, int, bool])),
)
discretes = st.builds(
    lambda n, s: spaces.Discrete(n, start=s), st.integers(1, 4), st.integers(-3, 3)
)
multis = st.sampled_from(
    [spaces.MultiDiscrete([2, 4], start=[-1, 5]), spaces.MultiDiscrete([[2, 3], [1, 2]], np.int8)]
)
others = st.sampled_from(
    [spaces.MultiBinary(3), spaces.MultiBinary([2, 2]), spaces.Text(4, charset="zab")]
)
nested = st.recursive(
    boxes | discretes | multis | others,
    lambda inner: (
        st.lists(inner, min_size=1, max_size=3).map(spaces.Tuple)
        | st.builds(lambda z, a: spaces.Dict([("z", z), ("a", a)]), inner, inner)
    ),
    max_leaves=4,
)


@given(nested)
def test_observations_flatten_as_in_gymnasium_before_and_after_saving(space):
    space.seed(0)
    rebuilt = space_json.rebuild(
        json.loads(json.dumps(space_json.describe(space), allow_nan=False))
    )
    assert rebuilt == space
    observations = [space.sample() for _ in range(3)]
    expected = [spaces.flatten(space, observation) for observation in observations]
    np.testing.assert_array_equal(Observations(rebuilt).encode_all(observations), expected)


@pytest.mark.parametrize("stray", [-2, 2, 0.5, None])
def test_a_discrete_observation_outside_its_space_is_refused_in_a_batch(stray):
    with pytest.raises(InputError, match=f"observation {stray} is not in its space"):
        Observations(spaces.Discrete(3, start=-1)).encode_all([0, stray])


@given(boxes | discretes | multis, st.integers(0, 2**32))
def test_every_sample_decodes_to_a_valid_action(space, seed):
    codec, rng = action_codec(space), np.random.default_rng(seed)
    if isinstance(space, spaces.Box):
        samples = codec.centre + 3 * codec.radius * rng.normal(size=(5, codec.size))
    else:
        samples = rng.integers(codec.counts, size=(5, codec.size))
    for action in codec.decode(samples.astype(np.float32)):
        assert space.contains(action)
        np.testing.assert_array_equal(codec.decode(np.array([codec.encode(action)]))[0], action)


def elaborate(action_space, pay=lambda env, action: 1.0):
    space = spaces.Dict(
        picture=spaces.Box(0, 255, (2, 2, 3), np.uint8),
        pair=spaces.Tuple([spaces.Discrete(3, start=1), spaces.Box(-1, 1, (), np.float64)]),
        either=spaces.OneOf([spaces.Discrete(2), spaces.Box(0, 1, (2,))]),
        seed=0,
    )
    return Probe(3, pay, lambda env: space.sample(), True, False, space, action_space)


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_every_agent_trains_on_nested_observations_and_shaped_actions(name, tmp_path):
    choices = [spaces.MultiDiscrete([[2, 3]], start=[[4, -1]]), spaces.Box(5, 9, (2, 2), np.int32)]
    space = choices[NAMES.index(name) // 2 % 2 ^ NAMES.index(name) % 2]
    batch = {"a3c": {"workers": 2}, "reinforce": {"episodes_per_update": 2}}.get(name, {"envs": 2})
    settings = small_settings(name, **batch)
    run = pglab.train(name, lambda: elaborate(space), steps=48, progress=False, **settings)
    agent = run.load_agent()
    assert agent.updates > 3
    assert play_qlearning(elaborate(space), agent) == 3
    assert pglab.evaluate(run, lambda: elaborate(space), episodes=2).mean == 3


def test_multidiscrete_learns_each_part():
    space = spaces.MultiDiscrete([2, 4], start=[-1, 5])
    env = Probe(pay=lambda env, action: float(np.sum(action == [0, 7])), action_space=space)
    agent = small("a2c", env, rate=0.03)
    for _ in range(400):
        play_qlearning(env, agent, train=True)
    assert agent.decide([1.0], greedy=True).tolist() == [0, 7]
    probabilities = agent.actor_net(np.ones((1, 1))).numpy()[0]
    assert (probabilities[:2].sum(), probabilities[2:].sum()) == pytest.approx((1, 1))


@pytest.mark.parametrize("name", NAMES)
def test_unsupported_spaces_are_refused_by_name(name):
    box = spaces.Box(0, 1, (1,))
    for kwargs, message in [
        ({"action_space": spaces.Text(2)}, "action space Text"),
        ({"action_space": spaces.Dict(a=box)}, "action space Dict"),
        ({"observation_space": spaces.Sequence(box)}, "observation space Sequence"),
        ({"observation_space": spaces.Tuple([spaces.Graph(box, None)])}, "observation space Graph"),
    ]:
        with pytest.raises(InputError, match=f"unsupported {message}"):
            small(name, Probe(**kwargs))


def test_a_vector_environment_is_not_taken_for_one_with_large_spaces():
    with pytest.raises(InputError, match="one Gymnasium environment"):
        agents.PPOAgent(gym.make_vec("CartPole-v1", 2))


def test_a_bad_transition_is_named_and_changes_nothing():
    agent = agents.AdvantageActorCriticAgent(gym.make("Acrobot-v1"))
    before, x = weights(agent), np.zeros(6)
    for arguments, message in [
        ((x[None], 0, 1.0, x), r"observation has shape \(1, 6\), but its space has shape \(6,\)"),
        ((x, 0, 1.0, x[:5]), r"next observation has shape \(5,\)"),
        (((x, {}), 0, 1.0, x), "observation must be numbers"),
        ((x + 1e39, 0, 1.0, x), "beyond float32"),
        ((x, -1, 1.0, x), "action -1 is not in its space"),
        ((x, 0.5, 1.0, x), "action 0.5 is not in its space"),
        ((x, 0, [1.0, 2.0], x), "reward must be one number"),
    ]:
        with pytest.raises(InputError, match=message):
            agent.learn(*arguments, False)
    np.testing.assert_array_equal(weights(agent), before)
    assert agent.discount == 1


@pytest.mark.parametrize(
    ("space", "observation", "message"),
    [
        (spaces.Discrete(3), -1, "-1 is not in its space"),
        (spaces.Dict(a=spaces.Discrete(2)), {"b": 0}, "is not in its space"),
        (spaces.Dict(a=spaces.Box(0, 1, (2,))), {"a": [0, np.nan]}, r"\['a'\], at index 1, is NaN"),
    ],
)
def test_a_bad_part_of_an_observation_is_named(space, observation, message):
    with pytest.raises(InputError, match=message):
        Observations(space).encode_all([observation])


@pytest.mark.slow
@pytest.mark.parametrize("keys", [[(0, "a"), (1, ("b", 2))], [np.int64(3), np.int32(1)]], ids=str)
def test_a_dict_may_have_keys_that_json_has_not(keys, tmp_path):
    space = spaces.Dict([(key, spaces.Box(0, 1, (1,))) for key in keys], seed=0)

    def make_env():
        return Probe(4, observe=lambda env: space.sample(), observation_space=space)

    run = pglab.train("a2c", make_env, steps=8, progress=False, **small_settings("a2c", envs=2))
    assert run.load_agent().observation_space == space
    assert pglab.evaluate(run, make_env, episodes=1).mean == 4


def test_a_key_that_cannot_be_saved_is_refused_before_training():
    space = spaces.Dict({frozenset([1]): spaces.Discrete(2)})
    with pytest.raises(InputError, match="unsupported key frozenset"):
        pglab.plan("a2c", lambda: Probe(observation_space=space))
