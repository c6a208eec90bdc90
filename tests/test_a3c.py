import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import keras
import numpy as np
import pytest

import pglab
from agents import InputError
from play import play_qlearning
from tests.helpers import small, small_settings, weights
from tests.probes import Probe, coin

SCALED = {"normalize_observations": True, "normalize_rewards": True}


def no_workers_left():
    return not [thread for thread in threading.enumerate() if thread.name.startswith("a3c")]


def test_one_worker_pushing_is_the_agent_learning_by_itself():
    env = gym.make("Pendulum-v1", max_episode_steps=10)
    alone, served = (small("a3c", env, decay_steps=60, **SCALED) for _ in range(2))
    worker = served.worker(seed=9)
    worker.rng = served.rng
    for seed in range(4):
        for agent in alone, worker:
            play_qlearning(env, agent, train=True, seed=seed)
    assert served.updates == alone.updates == 10
    assert alone.diagnostics["staleness"] == worker.diagnostics["staleness"] == 0
    np.testing.assert_allclose(weights(served), weights(alone), rtol=1e-4, atol=1e-5)
    np.testing.assert_array_equal(weights(worker), weights(served))


def test_a_gradient_comes_from_the_workers_own_copy_and_its_staleness_is_counted():
    env = Probe(length=4)
    agent = small("a3c", env)
    slow, quick, reference = (agent.worker(seed) for seed in (1, 2, 1))
    reference.join(small("a3c", env))
    start = weights(slow)
    for _ in range(3):
        play_qlearning(env, quick, train=True)
    np.testing.assert_array_equal(weights(slow), start)
    for worker in slow, reference:
        play_qlearning(env, worker, train=True)
    assert slow.diagnostics == {**reference.diagnostics, "staleness": 3}
    np.testing.assert_array_equal(weights(slow), weights(agent))


def test_no_pushed_gradient_is_lost():
    agent = small("a3c", coin(), **SCALED)
    # With plain descent, the weights move by the sum of the gradients, in whatever order.
    trained = [*agent.actor_net.trainable_variables, *agent.critic_net.trainable_variables]
    for network in agent.actor_net, agent.critic_net:
        network.compile(keras.optimizers.SGD(0.01), network.loss)
    pushed, push = [], agent.push
    agent.push = lambda message: (pushed.append(message), push(message))[1]
    before = np.concatenate([w.numpy().ravel() for w in trained])

    def work(worker):
        env, staleness = coin(), []
        for episode in range(200):
            play_qlearning(env, worker, train=True, seed=episode)
            staleness.append(worker.diagnostics.get("staleness", 0))
        return max(staleness)

    with ThreadPoolExecutor(3) as threads:
        assert max(threads.map(work, [agent.worker(seed) for seed in range(3)])) > 0
    assert len(pushed) == agent.updates == 150
    after = np.concatenate([w.numpy().ravel() for w in trained])
    np.testing.assert_allclose(before - after, 0.01 * sum(pushed)[: len(before)], atol=1e-5)
    assert (
        agent.observation_scale.layer.totals[0, 0] == agent.reward_scale.layer.totals[0, 0] == 600
    )


def train(make_env, **options):
    return pglab.train(
        "a3c", make_env, progress=False, **small_settings("a3c", workers=2), **options
    )


def test_a_waiting_worker_holds_up_no_other():
    others_went_on, first = threading.Event(), threading.Lock()

    def pay(env, action):
        if first.acquire(blocking=False):
            assert others_went_on.wait(60)
        elif len(env.actions) == 100:
            others_went_on.set()
        return 1.0

    run = train(lambda: Probe(pay=pay), steps=1000)
    assert run.updates["staleness"].max() >= 24
    assert run.updates["updates"].sum() == run.load_agent().updates
    assert no_workers_left()


def test_a_workers_exception_stops_them_all():
    once = threading.Lock()

    def pay(env, action):
        if len(env.actions) == 30 and once.acquire(blocking=False):
            raise RuntimeError("the simulator fell over")
        return 1.0

    with pytest.raises(RuntimeError, match="fell over"):
        train(lambda: Probe(pay=pay), steps=10**9)
    assert no_workers_left()


def test_ctrl_c_stops_them_all_and_saves(tmp_path):
    once = threading.Lock()

    def pay(env, action):
        if len(env.actions) == 30 and once.acquire(blocking=False):
            signal.raise_signal(signal.SIGINT)
        return 1.0

    if threading.current_thread() is not threading.main_thread():
        pytest.skip("only the main thread receives signals")
    with pytest.raises(KeyboardInterrupt, match="checkpoint"):
        train(lambda: Probe(pay=pay), steps=10**9, out=tmp_path)
    assert no_workers_left()
    assert pglab.load_agent(tmp_path).updates >= 7


def test_the_batched_loops_are_refused():
    with pytest.raises(InputError, match="use the play loop"):
        pglab.plan("a3c", "CartPole-v1", loop="compiled")
