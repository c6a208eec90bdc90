"""A user's own class, on every loop and in every verb."""

import inspect
import json

import gymnasium as gym
import keras
import numpy as np
import pytest
import tensorflow as tf

import agents
import pglab
from agents import InputError
from agents.settings import A2CSettings, Count, StepSettings
from pglab.catalogue import AGENTS, Entry
from play import play_qlearning
from tests.helpers import assert_one_line_error, python, small_settings, weights
from tests.probes import Probe, endless_reward

A2C = agents.AdvantageActorCriticAgent
NETWORKS = (
    {"hidden_sizes": [6], "learning_rate": 0.02},
    {"hidden_sizes": [6], "learning_rate": 0.02},
)


class ByHand:
    """Four methods with the chapter's signatures, which use the agent as the chapter's do."""

    def __init__(self, env, actor_kwargs, critic_kwargs, gamma=0.99):
        self.discount, self.gamma, self.action_n = 1.0, gamma, env.action_space.n
        policy = {"output_activation": tf.nn.softmax, "loss": tf.losses.categorical_crossentropy}
        self.actor_net = self.build_network(output_size=self.action_n, **policy, **actor_kwargs)
        self.critic_net = self.build_network(output_size=1, **critic_kwargs)

    def build_network(
        self,
        hidden_sizes,
        output_size,
        input_size=None,
        activation=tf.nn.relu,
        output_activation=None,
        loss=tf.losses.mse,
        learning_rate=0.01,
    ):
        sizes = [*((size, activation) for size in hidden_sizes), (output_size, output_activation)]
        model = keras.Sequential([keras.layers.Dense(*layer) for layer in sizes])
        model.compile(tf.optimizers.Adam(learning_rate), loss)
        return model

    def decide(self, observation):
        chances = self.actor_net(observation[np.newaxis]).numpy()[0]
        return np.random.choice(self.action_n, p=chances)

    def learn(self, observation, action, reward, next_observation, done):
        x, following = observation[np.newaxis], self.critic_net(next_observation[np.newaxis])
        target = reward + (0.0 if done else self.gamma) * following
        weight = self.discount * (target - self.critic_net(x))
        with tf.GradientTape() as tape:
            loss = -weight * tf.math.log(self.actor_net(x)[0, action])
        variables = self.actor_net.variables
        steps = zip(tape.gradient(loss, variables), variables, strict=True)
        self.actor_net.optimizer.apply_gradients(steps)
        self.critic_net.fit(x, target, verbose=0)
        self.discount = 1.0 if done else self.gamma * self.discount


def pasted(*methods):
    return type(f"Pasted{len(methods)}{methods[0]}", (A2C,), {n: vars(ByHand)[n] for n in methods})


def bandit():
    return Probe(4, pay=lambda env, action: float(action))


@pytest.mark.parametrize(
    "methods",
    [
        ["__init__"],
        ["build_network"],
        ["decide"],
        ["learn"],
        ["__init__", "build_network", "decide", "learn"],
    ],
    ids="+".join,
)
def test_the_chapters_methods_work_in_a_subclass(methods, tmp_path):
    def trained():
        np.random.seed(0)
        agent = cls(bandit(), *NETWORKS, gamma=0.0)
        first = agent.actor_net(np.ones((1, 1)))[0, 1]
        for seed in range(6):
            play_qlearning(bandit(), agent, train=True, seed=seed)
        assert agent.actor_net(np.ones((1, 1)))[0, 1] > first
        return agent

    cls = pasted(*methods)
    agent = trained()
    assert (agent.action_n, agent.gamma, agent.discount) == (2, 0.0, 1.0)
    if methods != ["learn"]:  # which is slow, and is in the last case too
        np.testing.assert_array_equal(weights(trained()), weights(agent))
    agent.save(tmp_path / "agent")
    loaded = agents.load(tmp_path / "agent")
    assert (type(loaded), loaded.gamma) == (cls, 0.0)
    np.testing.assert_array_equal(weights(loaded), weights(agent))


def test_a_learn_written_by_hand_takes_the_librarys_steps():
    ours, theirs = (cls(bandit(), *NETWORKS, seed=3) for cls in (A2C, pasted("learn")))
    for agent in ours, theirs:
        play_qlearning(bandit(), agent, train=True)
    np.testing.assert_allclose(weights(theirs), weights(ours), atol=1e-5)
    with pytest.raises(InputError, match=r"n_steps would have no effect: .*never calls update"):
        pasted("learn")(bandit(), n_steps=4)


@pytest.mark.slow
@pytest.mark.parametrize("methods", [["__init__", "build_network"], ["__init__", "learn"]], ids=str)
def test_train_gives_the_chapters_methods_the_presets(methods):
    options = {"steps": 256 if "build_network" in methods else 3, "progress": False}
    agent = pglab.train(pasted(*methods), bandit, gamma=0.5, **options).load_agent()
    assert (agent.gamma, agent.actor_net.trainable_weights[0].shape) == (0.5, (1, 64))
    assert agent.settings.normalize_observations == ("learn" not in methods)


def test_numpys_seed_fixes_an_agent_that_has_none():
    made = []
    for seed in 0, 0, 1:
        np.random.seed(seed)
        made.append(weights(A2C(Probe())).tobytes())
    assert made[0] == made[1] != made[2]


@pytest.mark.parametrize("bootstrap", [True, False])
def test_a_five_argument_learn_that_only_calls_its_parent_changes_nothing(bootstrap):
    class Five(A2C):
        def learn(self, observation, action, reward, next_observation, done):
            told.append(done)
            return super().learn(observation, action, reward, next_observation, done)

    told = []
    made = [cls(Probe(), seed=0, bootstrap_time_limit=bootstrap) for cls in (A2C, Five)]
    for agent in made:
        for env in endless_reward(), Probe(2), endless_reward():
            play_qlearning(env, agent, train=True)
    assert sum(told) == 3
    np.testing.assert_array_equal(*map(weights, made))


def test_learn_is_three_calls_from_the_tape():
    class Watched(A2C):
        def update(self, rollout):
            callers.extend([frame.function for frame in inspect.stack()[1:4]])
            return super().update(rollout)

    callers = []
    tf.config.run_functions_eagerly(True)
    try:
        Watched(Probe()).learn([1.0], 0, 1.0, [1.0], True)
    finally:
        tf.config.run_functions_eagerly(False)
    assert callers == ["train_step", "learn_from", "learn"]


class Lefty(A2C):
    def decide(self, observation):
        super().decide(observation)
        return 0


class Counting(A2C):
    steps_seen = 0

    def learn(self, *step, **flags):
        self.steps_seen += 1
        return super().learn(*step, **flags)


@pytest.mark.slow
def test_train_picks_a_loop_that_calls_them_and_says_so(capsys):
    settings = small_settings("a2c", envs=2)
    run = pglab.train(Lefty, "CartPole-v1", steps=80, **settings)
    assert "on the play loop, which calls Lefty.decide" in capsys.readouterr().err
    assert run.episodes["length"].max() < 13  # always pushing left
    assert max(pglab.evaluate(run, episodes=5).lengths) < 13

    study = pglab.train(Counting, "CartPole-v1", steps=16, seeds=2, progress=False, **settings)
    assert [run.load_agent().steps_seen for run in study.runs] == [16, 16]
    assert pglab.resume(study, steps=24, progress=False).runs[0].load_agent().steps_seen == 24

    for loop in "vector", "compiled":
        with pytest.raises(InputError, match=f"the {loop} loop would not call Counting.learn"):
            pglab.plan(Counting, "CartPole-v1", loop=loop)


def test_evaluate_and_watch_take_any_object_that_decides(tmp_path):
    class Balancer:
        def decide(self, observation):
            return int(observation[2] + observation[3] > 0)

    class Dice:
        def decide(self, observation):
            return np.random.randint(2)

    result = pglab.evaluate(Balancer(), "CartPole-v1", episodes=3, max_steps=100)
    assert (result.returns, result.cut) == ([100] * 3, 3)
    shown = pglab.watch(Balancer(), "CartPole-v1", out=tmp_path / "film.gif", max_steps=5)
    assert (shown.evaluation.lengths, shown.file.exists()) == ([5], True)
    first, again = (pglab.evaluate(Dice(), "CartPole-v1", episodes=5) for _ in range(2))
    assert first == again
    with pytest.raises(InputError, match=r"Dice\.decide takes no greedy argument"):
        pglab.evaluate(Dice(), "CartPole-v1", greedy=True)


def test_a_subclass_inherits_its_parents_presets_however_it_is_named(monkeypatch):
    class Empty(agents.PPOAgent):
        pass

    monkeypatch.setitem(AGENTS, "empty", Entry("Empty", Empty.settings_class, "nothing new"))
    for given in Empty, "empty", agents.PPOAgent:
        config, parents = pglab.plan(given, "Pendulum-v1"), pglab.plan("ppo", "Pendulum-v1")
        assert config.model_dump(exclude={"agent"}) == parents.model_dump(exclude={"agent"})
    clipped = pglab.plan(Empty, "Pendulum-v1", clip=0.2)
    assert clipped.settings == pglab.plan("ppo-clip", "Pendulum-v1").settings


def test_what_a_class_says_comes_between_the_preset_and_the_arguments():
    class Longer(A2CSettings):
        n_steps: Count = 3

    class Opinionated(A2C):
        settings_class = Longer

        def __init__(self, env, **settings):
            super().__init__(env, {"hidden_sizes": [5]}, envs=2, **settings)
            self.gamma = 0.5

    class Orphan(agents.Agent):
        settings_class = StepSettings

    agent = pglab.train(Opinionated, "CartPole-v1", steps=6, progress=False).load_agent()
    assert (agent.n_steps, agent.envs, agent.gamma, agent.updates) == (3, 2, 0.5, 1)
    assert (agent.actor_kwargs.hidden_sizes, agent.actor_kwargs.activation) == ([5], "tanh")
    assert pglab.plan(Opinionated, "CartPole-v1", gamma=0.7).settings["gamma"] == 0.7
    assert pglab.plan(Orphan, "CartPole-v1").preset == "none"


def test_a_subclass_with_the_librarys_name_opens_as_itself(tmp_path):
    class PPOAgent(agents.PPOAgent):
        def __init__(self, env, log=print, **settings):
            super().__init__(env, **settings)
            self.log = log

    PPOAgent(Probe()).save(tmp_path / "own")
    agents.PPOAgent(Probe()).save(tmp_path / "ours")
    PPOAgent(Probe(), log=len).save(tmp_path / "with a function")
    assert type(agents.load(tmp_path / "own")) is PPOAgent
    assert type(agents.load(tmp_path / "ours")) is agents.PPOAgent
    with pytest.raises(InputError, match=r"agents.load\(path, log=...\)"):
        agents.load(tmp_path / "with a function")
    assert agents.load(tmp_path / "with a function", log=len).log is len


def test_overriding_gradients_is_refused():
    class Old(A2C):
        def gradients(self, rollout):
            return super().gradients(rollout)

    with pytest.raises(InputError, match=r"Old\.gradients would not be called; override update"):
        Old(Probe())


class Narrow(agents.A3CAgent):
    def build_network(self, output_size, **_):
        return super().build_network([3], output_size)

    def update(self, rollout):
        return super().update(rollout) | {"mine": tf.constant(7.0)}


@pytest.mark.parametrize("jobs", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_an_a3c_subclasss_workers_are_the_subclass(jobs):
    run = pglab.train(Narrow, Probe, steps=80, workers=2, jobs=jobs, progress=False)
    assert set(run.updates["mine"]) == {7}
    agent = run.load_agent()
    assert isinstance(agent.worker(0), Narrow)
    assert agent.actor_net.layers[1].units == 3


@pytest.mark.parametrize(
    ("agent", "options", "message"),
    [
        ("ppo-clip", {"beta": 2.0}, "beta would have no effect"),
        ("trpo", {"actor_kwargs": {"learning_rate": 0.1}}, "learning_rate would have no effect"),
        ("ppo", {"initial_std": 0.5}, "initial_std would have no effect"),
        ("reinforce", {"baseline": "none", "critic_epochs": 2}, "critic_epochs would have no"),
        ("a2c", {"decay": True, "episodes": 5}, "decay would have no effect"),
        ("dqn", {"learning_starts": 900, "steps": 800}, "learning_starts is above"),
        (Narrow, {"actor_kwargs": {"input_size": None}, "wrkers": 2}, "did you mean 'workers'"),
        (gym.Env, {}, "a subclass of one of the agents"),
    ],
)
def test_train_refuses_a_setting_with_no_effect(agent, options, message):
    with pytest.raises(InputError, match=message):
        pglab.plan(agent, "CartPole-v1", **options)


def test_a_stored_run_that_holds_one_still_opens_and_a_written_file_does_not(tmp_path):
    file = tmp_path / "config.json"
    stored = pglab.plan("ppo-clip", "CartPole-v1", episodes=3).changed(settings={"beta": 9.0})
    stored.write(file)
    assert pglab.plan(config=file) == stored
    file.write_text(json.dumps({"agent": "ppo-clip", "settings": {"beta": 9.0}}))
    with pytest.raises(InputError, match="beta would have no effect"):
        pglab.plan(config=file, env="CartPole-v1")


MODULE = """
import keras
import agents
from agents.settings import A2CSettings

class Settings(A2CSettings):
    flavour: float = 1.0

class Mine(agents.AdvantageActorCriticAgent):
    settings_class = Settings

    def update(self, rollout):
        return super().update(rollout) | {"flavour": self.settings.flavour}

def trunk(inputs):
    return keras.layers.Dense(5)(inputs)
"""


@pytest.mark.slow
def test_every_verb_takes_a_class_and_a_body_from_a_module(tmp_path):
    def command(line, **options):
        return python("-P", "-m", "pglab", *line.split(), cwd=tmp_path, **options)

    (tmp_path / "mine.py").write_text(MODULE)
    flags = "--flavour 3 --shared-body mine:trunk --steps 1024 --seeds 2 --jobs 2 --out run"
    command(f"train mine:Mine CartPole-v1 {flags}")
    assert pglab.Run(tmp_path / "run").runs[1].updates["flavour"].tolist() == [3]
    command("compare run")
    assert_one_line_error(command("evaluate run", check=False), "mine:Mine", "--agent")
    assert_one_line_error(command("train --config run/config.json", check=False), "mine:Mine")
    done = command("export run/seed-0 --agent mine:Mine", check=False)
    assert_one_line_error(done, "--body mine:trunk")
    for verb in "resume run --steps 2048", "evaluate run --episodes 2", "export run/seed-0":
        command(f"{verb} --agent mine:Mine --body mine:trunk")
    assert pglab.Run(tmp_path / "run").runs[0].position.steps == 2048
