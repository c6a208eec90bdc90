"""Evaluation while a run trains, which keeps its best agent and may stop it.

A copy of the agent plays, with random numbers of its own, so the run's weights are the same with
evaluation and without.
"""

from collections.abc import Callable
from statistics import fmean, pstdev
from typing import Any

from agents.base import Agent
from agents.storage import archive
from agents.storage.state import State, state_of
from pglab.analysis.playing import Tester, Trial
from pglab.analysis.scores import Evaluation
from pglab.envs.making import Env
from pglab.runs.folder import BEST_AGENT, Best
from pglab.runs.recorder import Recorder
from pglab.runs.sheet import info_columns
from pglab.seeding import Use, derive, seeded_globals


class Validation:
    def __init__(
        self, recorder: Recorder, copy: Agent, make_env: Callable[[], Env], together: int, jobs: int
    ) -> None:
        self._recorder, self._copy, self._config = recorder, copy, recorder.run.config
        self._tester = Tester(copy, make_env, recorder.tick)
        self._together, self._jobs = together, jobs
        self._best = recorder.run.best
        self.latest: Evaluation | None = None
        self._take_stock()

    def _take_stock(self) -> None:
        """From the log, so that a resumed run goes on as if it had never stopped."""
        last, config = self._recorder.evaluations.last, self._config
        self._last_step = int(last["step"]) if last else 0
        every = config.eval_every or 1
        self.due = (self._last_step // every + 1) * every
        if last and config.stop_at is not None and last["return"] >= config.stop_at:
            self._recorder.stopped = "stop_at"

    def visit(self) -> None:
        recorder, step = self._recorder, self._recorder.steps  # A3C's workers may step on
        with recorder.paused():
            state = state_of(recorder.agent, with_steps=False)
            test = self.latest = self._play(state, fresh=False)
            if self._best is None or test.mean > self._best.chosen_for:
                self._keep(state, Best(step=step, chosen_for=test.mean))
                recorder.checkpoint_soon()  # so that no resumed run's log lacks this evaluation
        row = {"episodes": len(test.returns), "return": test.mean, "std": pstdev(test.returns)}
        recorder.add_evaluation(
            step, row | {"length": fmean(test.lengths)} | info_columns(test.info)
        )
        self._take_stock()

    def conclude(self) -> None:
        """Evaluate the last agent too, and score the best on episodes that did not choose it."""
        if self._last_step < self._recorder.steps and self._recorder.stopped != "stop_at":
            self.visit()
        if self._best is not None and self._best.mean is None:
            with self._recorder.paused():
                state = archive.read(self._recorder.run.folder / BEST_AGENT)
                test = self._play(state, fresh=True)
                score = {"mean": test.mean, "summary": test.summary}
                self._keep(state, self._best.model_copy(update=score))

    def _play(self, state: State, fresh: bool) -> Evaluation:
        """Each evaluation has the same start states, so that luck tells less between them."""
        config = self._config
        seed = derive(config.seed, Use.VALIDATION, int(fresh))
        how: dict[str, Any] = {"together": self._together, "jobs": self._jobs, "max_steps": None}
        trial = Trial(episodes=config.eval_episodes, greedy=config.eval_greedy, seed=seed, **how)
        with seeded_globals(seed):  # an environment may draw from those that training's draw from
            self._copy.restore(*state)
            return self._tester.play(trial)

    def _keep(self, state: State, best: Best) -> None:
        header = {**state[0], "config": self._config.identity(), "best": best.model_dump()}
        archive.write(self._recorder.run.folder / BEST_AGENT, header, state[1])
        self._best = best

    def close(self) -> None:
        self._tester.close()
