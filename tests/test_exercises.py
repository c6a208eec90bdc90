"""Each exercise's check passes its solution, and names the mistakes that readers make."""

import ast
import inspect
import re
import runpy

import numpy as np
import pytest
import tensorflow as tf

from agents import InputError
from pglab.course import check
from pglab.course.exercises import EXERCISES
from tests.helpers import ROOT

SOLUTIONS = {
    name: function
    for file in (ROOT / "notebooks" / "solutions").glob("*.py")
    for name, function in runpy.run_path(str(file)).items()
    if name in EXERCISES
}

# Each mistake is an edit of the solution's source: (what it says, what a reader wrote, diagnosis).
MISTAKES = {
    "stationary_distribution": [
        ("chain.T", "chain", "Transpose"),
        ("mu / mu.sum()", "mu", "sum to 1"),
    ],
    "state_values": [
        ("gamma * chain", "chain", "discount"),
        ("* chain", "* chain.T", "transposed"),
        ("return ", "return rewards + gamma * chain @ rewards #", "one step"),
    ],
    "advantages": [
        ("policy * q", "q / q.shape[1]", "plain mean"),
        ("np.sum(policy * q", "np.max(q", "best action"),
        (", keepdims=True", "", "wrong axis"),
    ],
    "softmax_score": [
        (
            "return ",
            "return (p := probabilities)[action] * (np.eye(len(p))[action] - p) #",
            "log is",
        ),
        ("[action] - probabilities", "[action] * (1 - probabilities)", "other logits"),
        ("[action] - probabilities", "[action]", "denominator is missing"),
    ],
    "reinforce_loss": [
        ("len(returns)", "tf.reduce_sum(valid)", "number of steps"),
        ("len(returns)", "np.size(valid)", "padded table"),
        ("* log_probs", "* log_probs / tf.reduce_sum(valid, 0)", "own length"),
        ("valid * returns", "returns", "padding"),
        (" / len(returns)", "", "the sum"),
        ("* log_probs", "* log_probs.numpy()", "no gradient reaches `log_probs`"),
        ("-tf.reduce_sum(valid * returns", "tf.reduce_sum(returns", "flipped too"),
    ],
    "gaussian_score": [
        ("z / std,", "z,", "variance"),
        ("z**2 - 1", "z**2", "normalising"),
        ("z / std,", "(action - mean) / (2 * std),", "on another"),
        ("z**2 - 1", "(z**2 - 1) / std", "not in log std"),
    ],
    "reward_to_go": [
        ("gamma * later", "later", "discount is missing"),
        ("return to_go", "return np.full(len(to_go), to_go[0])", "whole return"),
        ("rewards[t] + gamma * later", "gamma**t * rewards[t] + later", "episode's start"),
        ("reversed(", "(", "forwards"),
        ("return to_go", "return to_go[::-1]", "reverse order"),
    ],
    "leave_one_out": [
        ("return ", "return returns - returns.mean() #", "itself"),
        ("(len(returns) - 1)", "len(returns)", "N - 1"),
        ("return returns - ", "return ", "Subtract"),
    ],
    "importance_estimate": [
        ("p / q", "q / p", "upside down"),
        (" * p / q", "", "weights are missing"),
        ("np.mean(f * p / q)", "np.average(f, weights=p / q)", "biased"),
        ("np.mean", "np.sum", "the sum"),
    ],
    "clipped_objective": [
        ("minimum(ratio *", "minimum(clipped *", "minimum is missing"),
        ("clipped * advantages", "ratio * advantages", "Nothing is clipped"),
        ("ratio * advantages, clipped * advantages)", "ratio, clipped) * advantages", "ratios"),
        ("1 - clip", "0.0", "lower clip"),
        ("1 + clip", "1e9", "upper clip"),
        ("tf.exp(log_probs -", "(log_probs /", "ratio of logs"),
        ("tf.stop_gradient", "", "stop-gradient is missing: `old_log_probs`"),
    ],
    "natural_step": [
        ("return ", "return x #", "scale it"),
        ("2 * delta", "delta", "2 is missing"),
        ("2 * delta", "1", "whatever delta is"),
        ("np.linalg.solve(fisher, gradient)", "gradient", "plain gradient"),
    ],
    "td_target": [
        ("(1 - terminated) * ", "", "past the end"),
        ("(1 - terminated)", "(1 - terminated) * (1 - truncated)", "time limit"),
        ("* gamma ", "", "discount"),
        ("return rewards", "return (1 - terminated) * rewards", "own reward"),
    ],
    "sarsa_target": [
        ("next_q[next_action]", "next_q.max()", "Q-learning"),
        ("gamma * ", "", "discount"),
    ],
    "critic_loss": [
        ("(1 - terminated) * ", "", "past the end"),
        ("* gamma ", "", "discount"),
        ("return ", "return 0.5 * ", "1/2"),
        ("reduce_mean", "reduce_sum", "the sum"),
        ("tf.stop_gradient", "", "stop-gradient is missing: `next_values`"),
        ("tf.square(targets - values)", "(e := targets - values) * e.numpy()", "its gradient in"),
    ],
    "accumulator": [
        ("1.0 if end else ", "", "never reset"),
        ("append(discount)", "append(1.0 if end else gamma * discount)", "before it is used"),
        ("used.append", "discount, end = 1.0 if end else discount, 0; used.append", "step early"),
    ],
    "actor_loss": [
        ("-discount * ", "-", "accumulator"),
        ("tf.math.log", "", "log is missing"),
        ("tf.stop_gradient", "", "stop-gradient is missing: `td_error`"),
    ],
    "tip_height": [
        ("(cos1 * cos2 - sin1 * sin2)", "cos2", "from the vertical"),
        ("- sin1", "+ sin1", "cos(a + b)"),
    ],
    "staleness": [
        ("append(version", "append(1 + version", "push itself"),
        ("version + 1", "0", "never copy"),
        ("version + 1", "version", "has landed"),
    ],
    "n_step_returns": [
        ("(1 - terminated[t]) * ", "", "past the end"),
        ("), last_value\n", "), 0\n", "bootstrap is missing"),
        ("* gamma ", "", "discount"),
    ],
    "interquartile_mean": [
        ("// 4", "* 0", "plain mean"),
        ("return ", "return np.median(scores) #", "median"),
        ("np.sort", "", "not sorted"),
    ],
    "chance_to_beat": [
        ("0.5 *", "0 *", "as a loss"),
        ("0.5 *", "1 *", "as a win"),
        ("gaps > 0", "gaps < 0", "second beats"),
        ("[:, np.newaxis]", "", "in pairs"),
    ],
    "endings": [
        ("return fell", "return fell | (steps >= limit)", "erases the future"),
        (">=", ">", "step late"),
        ("fell, steps >= limit", "steps >= limit, fell", "swapped"),
    ],
    "double_q_target": [
        ("(1 - terminated) * ", "", "past the end"),
        ("* gamma ", "", "discount"),
        ("argmax(next_q", "argmax(next_target_q", "plain DQN"),
        ("* next_target_q", "* next_q", "its own pick"),
    ],
    "follow": [
        ("(1 - tau) * target + tau", "tau * target + (1 - tau)", "swapped"),
        ("(1 - tau) * ", "", "grow for ever"),
    ],
    "squashed_log_density": [
        ("return gaussian", "return gaussian #", "change of variable"),
        ("(c * ", "(", "factor c"),
        ("gaussian - np.log", "gaussian + np.log", "Divide it"),
    ],
    "next_belief": [
        ("(belief @ chain)", "belief", "Apply the chain"),
        ("belief @ chain", "chain @ belief", "transposed"),
        (" * emissions[:, observation]", "", "not used"),
        (" / weighted.sum()", "", "sum to 1"),
    ],
    "stack_frames": [
        ("np.zeros(depth) if ended[t] else ", "", "reach the next"),
        ("return stacks", "return np.flip(stacks, 1)", "come last"),
    ],
}


def edited(name, old, new):
    code = inspect.getsource(SOLUTIONS[name])
    assert old in code
    namespace = {"np": np, "tf": tf}
    exec(code.replace(old, new), namespace)
    return namespace[name]


def named(name, function):
    function.__name__ = name
    return function


def test_every_exercise_has_a_solution_and_mistakes():
    assert EXERCISES.keys() == SOLUTIONS.keys() == MISTAKES.keys()


@pytest.mark.parametrize("name", EXERCISES)
def test_the_solution_passes(name):
    assert repr(check(SOLUTIONS[name])) == "Correct."
    assert list(inspect.signature(SOLUTIONS[name]).parameters) == list(EXERCISES[name].example)


@pytest.mark.parametrize("name", EXERCISES)
def test_each_mistake_is_named(name):
    said = ""
    for old, new, diagnosis in MISTAKES[name]:
        verdict = check(edited(name, old, new))
        assert verdict.outcome == "not yet"
        assert diagnosis in verdict.advice
        said += verdict.advice
    assert [message for message in EXERCISES[name].mistakes if message not in said] == []


SWAPS = {
    ast.Add: ast.Sub,
    ast.Sub: ast.Add,
    ast.Mult: ast.Div,
    ast.Div: ast.Mult,
    ast.Pow: ast.Mult,
    ast.FloorDiv: ast.Mod,
    ast.MatMult: ast.Mult,
}


def mutations(node, arguments):
    """Each small slip that could be made in one expression."""
    match node:
        case ast.BinOp(left, operator, right):
            yield from (left, right, ast.BinOp(left, SWAPS[type(operator)](), right))
        case ast.UnaryOp(_, operand):
            yield operand
        case ast.Compare(left, _, right):
            yield ast.Compare(left, [ast.NotEq()], right)
        case ast.Call(_, [only], []):
            yield only
        case ast.Constant(float() | int() as number) if not isinstance(number, bool):
            yield from (ast.Constant(number + 1), ast.Constant(number - 1))
        case ast.Name(name, ast.Load()) if name in arguments:
            yield from (ast.Name(other, ast.Load()) for other in arguments if other != name)
            yield ast.Constant(arguments[name])  # as if copied from a message


def mutants(name):
    source = ast.unparse(ast.parse(inspect.getsource(SOLUTIONS[name])))
    lines = source.splitlines()
    for node in ast.walk(ast.parse(source)):
        for other in mutations(node, EXERCISES[name].example):
            line = lines[node.lineno - 1]
            line = f"{line[: node.col_offset]}({ast.unparse(other)}){line[node.end_col_offset :]}"
            yield line.strip(), "\n".join([*lines[: node.lineno - 1], line, *lines[node.lineno :]])


# These mutants mean the same as their solutions: no eigenvalue is above 1, and the lengths agree.
HARMLESS = ["values - (2)", "np.eye(len((rewards)))", "len((terminated))"]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", EXERCISES)
def test_no_mutant_of_a_solution_passes(name):
    outcomes = {}
    for line, source in mutants(name):
        namespace = {"np": np, "tf": tf}
        exec(source, namespace)
        outcomes[line] = check(namespace[name]).outcome
    assert len(outcomes) > 5
    passed = [line for line, outcome in outcomes.items() if outcome != "not yet"]
    assert [line for line in passed if not any(same in line for same in HARMLESS)] == []


def test_the_answer_in_a_message_cannot_be_pasted_in():
    told = check(named("leave_one_out", lambda returns: 0 * returns)).advice
    answer = ast.literal_eval(re.search(r"should be (\[.*?\])", told)[1])
    verdict = check(named("leave_one_out", lambda returns: np.resize(answer, len(returns))))
    assert verdict.outcome == "not yet"
    assert "should be" not in verdict.advice


def test_a_right_answer_may_use_gather():
    def reinforce_loss(log_probs, returns, valid):
        rows = tf.gather(log_probs, tf.range(len(log_probs)))
        return -tf.reduce_mean(returns * tf.reduce_sum(valid * rows, axis=0))

    assert check(reinforce_loss).outcome == "correct"


@pytest.mark.parametrize("name", EXERCISES)
def test_a_flipped_sign_is_named(name):
    flipped = named(name, lambda *arguments: -np.asarray(SOLUTIONS[name](*arguments), float))
    assert check(flipped).advice.startswith("The sign is flipped")


@pytest.mark.parametrize("name", ["reward_to_go", "critic_loss"])
@pytest.mark.parametrize("result", [None, ...])
def test_an_empty_function_is_not_attempted(name, result):
    assert check(named(name, lambda *_: result)).outcome == "not attempted"


@pytest.mark.parametrize(
    ("name", "attempt", "advice"),
    [
        ("reward_to_go", lambda rewards, _: rewards[:, None], r"shape \(3,\).*\(3, 1\)"),
        ("reward_to_go", lambda rewards, _: rewards / rewards, "NaN"),
        ("reward_to_go", lambda rewards, _: rewards[3], r"IndexError, at `.*rewards\[3\]"),
        ("reward_to_go", lambda rewards: rewards, "TypeError"),
        ("reward_to_go", lambda *_: "seven", "real numbers"),
        ("reward_to_go", lambda *_: [1, [2, 3]], "real numbers"),
        ("reward_to_go", lambda *_: [1, 2, 3], r"should be \[-5.5, -1.0, -2.0\]"),
        ("critic_loss", lambda values, *_: values, "one number"),
        ("critic_loss", lambda *_: 6.5, "no gradient reaches `values`"),
    ],
)
def test_other_faults_get_advice_and_the_case(name, attempt, advice):
    verdict = check(named(name, attempt))
    assert verdict.outcome == "not yet"
    assert re.search(advice, verdict.advice)
    assert "It was given" in verdict.advice


def test_changing_the_arguments_does_not_spoil_the_next_try():
    check(named("reward_to_go", lambda rewards, _: rewards.fill(0)))
    assert check(SOLUTIONS["reward_to_go"]).outcome == "correct"


def test_a_renamed_function_is_told_so():
    with pytest.raises(InputError, match="reward_to_go"):
        check(named("rewards_to_go", lambda: None))
