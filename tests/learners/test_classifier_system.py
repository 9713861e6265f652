import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import treewright as tw
from tests.genetic.problems import Corridor, Signpost, blocked_maze, multiplexer, suttons_maze, winding_maze
from tests.random_models import drawn_table
from tests.shared import needs_shared, shared_table
from treewright.data.encoding import encode
from treewright.learners.classifier_system.binarize import literals_met
from treewright.learners.classifier_system.observations import ObservationEncoder, flatten, parts_of

pytestmark = pytest.mark.filterwarnings("ignore::treewright.Note")


def mixed_table(n_rows, seed):
    generator = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "plan": generator.choice(["free", "gold", "silver"], n_rows),
            "age": generator.integers(18, 80, n_rows),
            "income": np.where(generator.random(n_rows) < 0.15, np.nan, generator.normal(size=n_rows)),
            "noise": generator.normal(size=n_rows),
        }
    )
    return X, np.where(X["income"].isna(), "ask", np.where((X["plan"] == "gold") & (X["age"] > 40), "stay", "leave"))


@pytest.mark.parametrize("fitness", ["accuracy", "strength"])
@pytest.mark.parametrize("seed", range(5))
def test_multiplexers(seed, fitness):
    system = tw.ClassifierSystem(random_state=seed, fitness=fitness)
    X, y = multiplexer(2)
    assert system.fit(X, y).score(X, y) >= 0.95
    X, y = multiplexer(3)
    train, test = np.split(np.random.default_rng(seed).permutation(len(y)), 2)
    assert system.fit(X[train], y[train]).score(X[test], y[test]) >= 0.95
    assert len(system.model_.rules) <= 18


def test_it_is_the_ga_that_finds_the_rules():
    X, y = multiplexer(3)
    assert tw.ClassifierSystem(mutations=0, crossover_rate=0).fit(X, y).score(X, y) < 0.9


def test_a_mixed_table_gives_a_short_list_that_saves_and_exports(tmp_path):
    X, y = mixed_table(900, 0)
    y[::25] = "stay"
    system, (new, truth) = tw.ClassifierSystem().fit(X, y), mixed_table(500, 1)
    assert (system.model_.combine, system.model_.used_columns) == ("first", (0, 1, 2))
    assert len(system.model_.rules) <= 4
    assert system.score(new, truth) > 0.99
    assert re.search("income is (missing|known)", str(tw.to_rules(system)))
    tw.save(system, tmp_path / "rules.tw")
    assert tw.load(tmp_path / "rules.tw").predict(new).tolist() == system.predict(new).tolist()


@pytest.mark.parametrize("seed", range(12))
def test_counts_are_those_of_the_rows_that_each_rule_answers(seed, tmp_path):
    X, y = drawn_table(np.random.default_rng(seed), "classification")
    model = tw.ClassifierSystem(n_trials=2000).fit(X, y).model_
    tw.save(model, tmp_path / "rules.tw")
    assert not model.rules[-1].conditions
    matched, y = model.first_match(encode(model.schema, X)), np.array(y)
    for position, rule in enumerate(model.rules):
        assert list(rule.counts) == [np.sum(y[matched == position] == label) for label in model.classes]


@pytest.mark.parametrize("most_rows", [50_000, 200])
def test_weights_act_as_copies_in_any_order(most_rows, monkeypatch):
    monkeypatch.setattr("treewright.learners.classifier_system._MOST_ROWS", most_rows)
    generator, (X, y) = np.random.default_rng(0), mixed_table(200, 0)
    y[::5], weights = "stay", generator.integers(0, 5, 200)
    copies = generator.permutation(np.repeat(np.arange(200), weights))
    weighted = tw.ClassifierSystem().fit(X, y, sample_weight=weights)
    assert weighted.model_.rules == tw.ClassifierSystem().fit(X.iloc[copies], y[copies]).model_.rules


@pytest.mark.parametrize(
    ("X", "y"), [([[1.0]] * 3, list("abb")), ([[1], [2]], ["b", "b"]), ([[np.nan]] * 3, list("bab"))]
)
def test_with_nothing_to_learn_there_is_one_rule(X, y):
    system = tw.ClassifierSystem().fit(X, y)
    assert (len(system.model_.rules), system.predict_one([5])) == (1, "b")


@needs_shared
@pytest.mark.parametrize(
    ("name", "least", "most_rules"), [("soybean", 0.85, 30), ("credit-a", 0.8, 12), ("sick", 0.97, 12)]
)
def test_real_tables(name, least, most_rules):
    X, y = shared_table(name)
    test = np.arange(len(y)) % 3 == 0
    system = tw.ClassifierSystem().fit(X[~test], y[~test])
    assert system.score(X[test], y[test]) > least
    assert len(system.model_.rules) <= most_rules


@pytest.mark.parametrize("fitness", ["accuracy", "strength"])
@pytest.mark.parametrize(("seed", "reward"), [(0, 1.0), (1, 1e-6), (2, 1000.0)])
def test_learns_a_corridor_rewarded_only_at_the_end(fitness, seed, reward):
    corridor = Corridor(10, reward)
    system = tw.ClassifierSystem(fitness=fitness, n_trials=6000, random_state=seed).fit_environment(corridor)
    assert system.predict(np.arange(9)[:, np.newaxis]).tolist() == corridor.doors
    first = [rule for rule in system.population_ if (rule.condition, rule.action) == ("0000", corridor.doors[0])]
    assert max(first, key=lambda rule: rule.experience).strength == pytest.approx(reward * 0.9**8, rel=0.05)
    assert system.rewards_[-2] == reward


def test_posted_messages_carry_what_is_no_longer_seen():
    def turns_rightly(seed):
        system = tw.ClassifierSystem(n_trials=6000, random_state=seed).fit_environment(Signpost(), memory_bits=1)
        posted = [system.predict_one([sign, 0]) // 2 for sign in (0, 1)]
        return [system.predict_one([2, message]) % 2 for message in posted] == [0, 1]

    assert sum(map(turns_rightly, range(8))) >= 7


def test_rules_chain_within_a_step():
    system = tw.ClassifierSystem(n_trials=6000).fit_environment(Signpost(), memory_bits=1)
    (posting, acting) = max((system.chains_[sign, 0] for sign in (0, 1)), key=len)
    assert (posting.action, posting.posts, acting.posts) == (None, 1, 0)
    assert (posting.condition[-1], acting.condition[-1]) == ("0", "1")
    # Neither is ever rewarded by the environment: both are paid by the rules that follow.
    assert posting.strength == pytest.approx(acting.strength, rel=0.05)
    assert posting.strength == pytest.approx(0.9, rel=0.05)


@pytest.mark.parametrize(
    "maze",
    [suttons_maze(), blocked_maze(10, 7), blocked_maze(8, 8, -1.0), winding_maze(10, 7), winding_maze(10, 8, -1.0)],
)
def test_takes_the_shortest_path_through_a_maze(maze):
    system = tw.ClassifierSystem(n_trials=15_000).fit_environment(maze)
    assert maze.steps_taken_by(system) == system.check_.steps == maze.distances()[maze.goal]
    assert system.check_.reached


def test_a_grids_coordinates_are_kept_apart():
    maze = winding_maze(10, 3)
    maze.observation_space = SimpleNamespace(low=np.zeros(2, int), high=np.full(2, 9))
    maze.observe = lambda: np.array(maze.cell)
    assert (
        maze.steps_taken_by(tw.ClassifierSystem(n_trials=15_000).fit_environment(maze)) == maze.distances()[maze.goal]
    )


def test_a_problem_too_large_to_remember_is_left_to_the_general_rules(monkeypatch):
    monkeypatch.setattr("treewright.genetic.rehearsal.MOST_PAIRS", 5)
    corridor = Corridor(6)
    system = tw.ClassifierSystem(n_trials=6000, population_size=300).fit_environment(corridor)
    assert system.predict(np.arange(5)[:, np.newaxis]).tolist() == corridor.doors
    assert sum(rule.copies for rule in system.population_) <= 316


@pytest.mark.parametrize("step_reward", [0.0, -1.0])
def test_says_when_the_policy_falls_short_of_training(step_reward):
    maze = blocked_maze(3, 0, step_reward)
    # Every cell looks the same, so only chance gets round a corner.
    maze.observe = lambda: 0
    with pytest.warns(tw.Note, match="does not reach what training reached"):
        check = tw.ClassifierSystem(n_trials=3000).fit_environment(maze, max_steps=50).check_
    assert (check.reached, check.steps) == (False, 50)
    assert check.training_reward > check.reward


def test_says_when_there_was_nothing_to_learn_from():
    with pytest.warns(tw.Note, match="met no reward"):
        tw.ClassifierSystem(n_trials=500).fit_environment(Corridor(10), max_steps=5)


def test_the_policy_is_the_auctions_choice_wherever_it_has_been(monkeypatch):
    gymnasium = pytest.importorskip("gymnasium")
    from treewright.learners.classifier_system.episodes import Trainer

    calls, policy_of = [], Trainer._policy
    monkeypatch.setattr(Trainer, "_policy", lambda *arguments: calls.append(arguments) or policy_of(*arguments))
    system = tw.ClassifierSystem(n_trials=3000).fit_environment(gymnasium.make("CartPole-v1"))
    ((trainer,),) = calls
    met = trainer.environment.visited()
    assert len(met) > 50
    assert system.predict([each.row for each in met]).tolist() == [trainer.best_chain(each)[-1][1] for each in met]


def test_crosses_gymnasiums_frozen_lake():
    lake = pytest.importorskip("gymnasium").make("FrozenLake-v1", is_slippery=False)
    system = tw.ClassifierSystem(n_trials=10_000).fit_environment(lake)
    cell, _ = lake.reset()
    for _ in range(6):
        cell, reward, *_ = lake.step(system.predict_one([cell]))
    assert reward == 1


def test_every_kind_of_space_gives_the_bits_that_its_conditions_do():
    spaces = pytest.importorskip("gymnasium").spaces
    inner = spaces.Tuple((spaces.Discrete(5, start=-2), spaces.MultiBinary(2), spaces.Box(0, 3, (1,), int)))
    members = {"z": inner, "a": spaces.MultiDiscrete([3, 1], start=[4, 0]), "m": spaces.Box(-np.inf, 1, (2, 1))}
    space = spaces.Dict(members, seed=0)
    sample = np.array([flatten(space.sample()) for _ in range(100)])
    encoder = ObservationEncoder(list(parts_of(space)), sample)
    rows = np.array([encoder.encode(flat) for flat in sample])
    assert len(encoder.tests) == 2 + 0 + 7 + 7 + 3 + 1 + 1 + 2
    assert np.array_equal([encoder.bits(row) for row in rows], literals_met(encoder.tests, rows)[1::2].T)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"action_space": SimpleNamespace(low=0, high=1)}, "action_space must be Discrete"),
        ({"observation_space": None}, "observation_space must be"),
        ({"observation_space": SimpleNamespace(n=2)}, "outside"),
        ({"observation_space": SimpleNamespace(n=10**9)}, "at most"),
        ({"observation_space": SimpleNamespace(low=np.zeros(99), high=np.ones(99))}, "255 bits"),
        ({"reset": lambda seed: 0}, "reset must return"),
        ({"step": lambda action: (0, 0, False, {})}, "step must return"),
        ({"reward": np.nan}, "finite"),
    ],
)
def test_an_unfit_environment_is_explained(changes, message):
    corridor = Corridor(5)
    vars(corridor).update(changes)
    with pytest.raises(tw.TreewrightError, match=message):
        tw.ClassifierSystem().fit_environment(corridor)
