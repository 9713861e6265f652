"""The classifier system's bids and payments."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.observers import observing
from treewright.data.table import Table
from treewright.genetic.agent import Agent
from treewright.genetic.auction import say_of
from treewright.genetic.classifiers import (
    ACTED,
    ACTION,
    BORN,
    EXPERIENCE,
    FITNESS,
    N_RULES,
    STRENGTH,
    Population,
    literals_of,
    match,
    ternary,
    unpack,
)
from treewright.genetic.credit import ACT, END
from treewright.learners.classifier_system import HollandSystem
from treewright.learners.classifier_system.binarize import Test, literal_conditions
from treewright.model.conditions import merge
from treewright.tracing.rows import row_text
from treewright.tracing.steps import Bounds, Line, Step, Trace, cut_short, omission
from treewright.views.captions import amount, class_names
from treewright.views.phrases import describe_conditions

_NAME = "classifier-system"


class _Rules(NamedTuple):
    """A copy of the population at one moment."""

    conditions: Array
    figures: Array
    literals: Array

    @classmethod
    def of(cls, population: Population) -> "_Rules":
        n_rules = population.counters[N_RULES]
        return cls(
            population.conditions[:, :n_rules].copy(), population.figures[:n_rules].copy(), literals_of(population)
        )

    def matching(self, message: Array) -> list[int]:
        n_rules = len(self.figures)
        found = np.empty(n_rules + 1, np.int64)
        return found[: match(self.conditions, n_rules, message, np.empty(n_rules, np.uint32), found)].tolist()

    def later(self, rule: int, figure: int, after: "_Rules") -> float | None:
        """A rule's figure at a later moment, by when it may have moved. None if it has been deleted."""
        same = (after.conditions == self.conditions[:, [rule]]).all(axis=0)
        same &= (after.figures[:, [ACTION, BORN]] == self.figures[rule, [ACTION, BORN]]).all(axis=1)
        return float(after.figures[same.argmax(), figure]) if same.any() else None


def trace_environment(learner: HollandSystem, environment: Any, bounds: Bounds, options: dict[str, Any]) -> Trace:
    """Until the first reward every bid and payment is 0, so the trace starts there."""
    steps: list[Step] = []
    n_turns, first_move = 0, int(getattr(getattr(environment, "action_space", None), "start", 0))

    def turn(agent: Agent, message: Array, kind: int, reward: float, take: Callable[[], Any]) -> Any:
        nonlocal n_turns
        n_turns += 1
        if len(steps) == bounds.limit or not (steps or reward):
            return take()
        auction, taken = _Auction(agent, first_move), take()
        steps.append(cut_short(auction.step(n_turns, message, kind, reward, *taken), bounds.max_lines))
        return taken

    with observing(turn=turn):
        training = learner.learn_environment(environment, **options)
    left_out = omission(len(steps), n_turns, "turns", "those from the first reward on")
    return Trace(
        _NAME, steps, left_out if steps else ["No reward came, so every bid and payment was 0."], training.policy
    )


class _Auction:
    """One turn in an environment. It is made before the turn is taken, and described after."""

    def __init__(self, agent: Agent, first_move: int) -> None:
        self.agent, self.first_move, self.before = agent, first_move, _Rules.of(agent.population)

    def step(self, number: int, message: Array, kind: int, reward: float, action: int, is_best: bool) -> Step:
        agent, before = self.agent, self.before
        after = _Rules.of(agent.population)
        payments = [
            self._rule(rule)
            | {"strength": float(before.figures[rule, STRENGTH]), "once_paid": before.later(rule, STRENGTH, after)}
            for rule in np.flatnonzero(before.figures[:, ACTED]).tolist()
        ]
        bits = ternary(~unpack(message[np.newaxis]), agent.settings.n_bits)[0]
        title = f"Turn {number:,}: {'the episode ends' if kind == END else f'message {bits}'}, reward {amount(reward)}"
        figures = {"turn": number, "message": None if kind == END else bits, "reward": reward}
        outcome = "The last winners are paid the reward." if kind == END else ""
        if kind == ACT:
            figures["action"] = self._action(action)
            outcome = f"Action {figures['action']} {'wins' if is_best else 'is tried, to explore'}."
        if kind != END and payments:
            outcome += f" The last winners are paid the reward plus {amount(agent.last_discount)} times the best offer."
        tables = {"bids": [] if kind == END else self._bids(message), "payments": payments}
        return Step("turn", title, figures, tables, outcome.strip())

    def _bids(self, message: Array) -> list[Line]:
        """A rule that has never been paid has no say."""
        agent, figures = self.agent, self.before.figures
        bids = []
        for rule in self.before.matching(message):
            if figures[rule, EXPERIENCE]:
                action = int(figures[rule, ACTION])
                say = say_of(figures, rule, agent.specificity_power, agent.settings.by_accuracy)
                bid = {"bid": float(figures[rule, STRENGTH]), "say": float(say / agent.says[action])}
                bids.append(self._rule(rule) | bid | {"offer": float(agent.offers[action])})
        return sorted(bids, key=lambda line: (-round(line["say"], 1), -line["offer"]))

    def _rule(self, rule: int) -> Line:
        condition = ternary(self.before.literals[[rule]], self.agent.settings.n_bits)[0]
        return {"rule": condition, "action": self._action(int(self.before.figures[rule, ACTION]))}

    def _action(self, action: int) -> int | str:
        posted = self.agent.message_posted_by(action)
        return f"post {posted}" if posted else self.first_move + action


def trace_table(learner: HollandSystem, table: Table, bounds: Bounds) -> Trace:
    """The first trials show rules being made, and the last what they have become."""
    watcher = _Trials(bounds)
    with observing(messages=watcher.messages, trials=watcher.trials):
        model = learner.learn(table)
    left_out = omission(len(watcher.steps), watcher.n_trials, "trials", "the first and the last")
    return Trace(_NAME, watcher.steps, left_out, model)


class _Trials:
    def __init__(self, bounds: Bounds) -> None:
        self.bounds, self.n_trials = bounds, 0
        self.steps: list[Step] = []

    def messages(self, table: Table, tests: Sequence[Test], messages: Array) -> None:
        self.table, self.conditions, self.packed = table, literal_conditions(tests), messages

    def trials(self, population: Population, n_trials: int, run: Callable[[int], int]) -> None:
        """`run(n)` makes the next n trials, and returns the row of the last."""
        self.n_trials += n_trials
        n_shown = min(self.bounds.limit, n_trials)
        done = 0
        for trial in [*range(n_shown // 2), *range(n_trials - (n_shown + 1) // 2, n_trials)]:
            run(trial - done)
            before, row, done = _Rules.of(population), run(1), trial + 1
            self.steps.append(self._step(done, row, before, _Rules.of(population)))

    def _step(self, trial: int, row: int, before: _Rules, after: _Rules) -> Step:
        schema, label = self.table.schema, int(self.table.target[row])
        names, figures = class_names(schema), before.figures
        matched = sorted(before.matching(self.packed[row]), key=lambda rule: -figures[rule, FITNESS])
        lines = [
            {
                "rule": describe_conditions(
                    schema, merge(self.conditions[at] for at in np.flatnonzero(before.literals[rule]))
                ),
                "answer": names[int(figures[rule, ACTION])],
                "fitness": float(figures[rule, FITNESS]),
                "once_paid": before.later(rule, FITNESS, after),
            }
            for rule in matched[: self.bounds.max_lines]
        ]
        n_right = int(np.count_nonzero(figures[matched, ACTION] == label))
        outcome = f"The reward is shared by those that are right: {n_right:,} of {len(matched):,} matching rules."
        if not n_right:
            outcome = "No matching rule is right, so covering makes one."
        title = f"Trial {trial:,}: {row_text(schema, self.table.values[row])} → {names[label]}"
        left_out = {"payments": len(matched) - len(lines)} if len(matched) > len(lines) else {}
        counts = {"trial": trial, "matching": len(matched), "right": n_right}
        return Step("trial", title, counts, {"payments": lines}, outcome, left_out)
