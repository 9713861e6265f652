"""Rules, advice and version spaces."""

import time

import numpy as np

import treewright as tw
from benchmarks.harness import benchmark, continuous_table, duration, markdown, seconds


def once(function, *arguments):
    """The result of a call that is too slow to repeat, and its time."""
    started = time.perf_counter()
    return function(*arguments), time.perf_counter() - started


def rule_book(n_rules, seed=0):
    """Rules of four conditions each: one of 40 products, one of 12 regions, and ranges on two of eight numbers."""
    rng, lines = np.random.default_rng(seed), []
    for _ in range(n_rules):
        tests = [f"product = p{rng.integers(40)}", f"region = r{rng.integers(12)}"]
        for column in rng.permutation(8)[:2]:
            low, high = np.sort(rng.permutation(100)[:2])
            tests.append(rng.choice([f"x{column} < {high}", f"x{column} >= {low}", f"{low} <= x{column} < {high}"]))
        lines.append(f"IF {' AND '.join(tests)} THEN decision = {rng.choice(['approve', 'deny', 'refer'])}")
    return "\n".join(lines)


def tangled_rules(n_rules, seed=0):
    """Rules of four random bounds on twelve numbers, so that almost any two overlap."""
    rng, lines = np.random.default_rng(seed), []
    for _ in range(n_rules):
        tests = [f"x{column} {rng.choice(['<', '>='])} {rng.integers(1, 100)}" for column in rng.permutation(12)[:4]]
        lines.append(f"IF {' AND '.join(tests)} THEN decision = {rng.choice(['approve', 'deny'])}")
    return "\n".join(lines)


@benchmark("Checking rules")
def rule_checks():
    """`concepts.check_rules` is timed once, from text to findings, on generated rules of four conditions. In a rule
    book, each rule names one of 40 products and one of 12 regions, and bounds two of eight numbers. Tangled rules put
    four random bounds on twelve numbers, so that almost any two overlap, which is the hard case for the search. The
    count of redundant rules includes those that only rows with missing values can reach."""
    rows = []
    tw.concepts.check_rules(rule_book(10))
    for name, make in (("rule book", rule_book), ("tangled", tangled_rules)):
        for size in (1_000, 10_000):
            found, taken = once(tw.concepts.check_rules, make(size))
            counts = len(found.redundant) + len(found.starved), found.n_conflicts, len(found.unsettled)
            rows.append([name, f"{size:,}", duration(taken), *(f"{count:,}" for count in counts)])
    return markdown(["Rules", "Number", "Time", "Redundant", "Conflicts", "Not settled"], rows)


def examples(n_rows, seed=0):
    """Six categories and three numbers, labelled by a conjunction of two categories and two ranges."""
    import polars as pl

    rng = np.random.default_rng(seed)
    X = pl.DataFrame(
        {f"c{column}": rng.choice(list("abc"), n_rows) for column in range(6)}
        | {f"x{column}": rng.random(n_rows).round(4) for column in range(3)}
    )
    y = (X["c0"] == "a") & (X["c1"] == "b") & X["x0"].is_between(0.2, 0.8) & (X["x1"] < 0.7)
    return X, y.alias("wanted")


@benchmark("Version spaces")
def version_spaces():
    """The examples are generated, with six categories and three numbers, and are labelled by a conjunction of four
    conditions. "Boundaries" is the time from a frame to both boundaries. `predict` and `next_example` are each given as
    many new rows as there are examples."""
    rows = []
    for size in (10_000, 100_000):
        (X, y), (new, _) = examples(size), examples(size, seed=1)
        space = tw.concepts.VersionSpace(X, y)
        calls = (
            lambda X=X, y=y: tw.concepts.VersionSpace(X, y).general,
            lambda space=space, new=new: space.predict(new),
            lambda space=space, new=new: space.next_example(new),
        )
        rows.append([f"{size:,}", f"{len(space.general):,}", *(duration(seconds(call, budget=0.5)) for call in calls)])
    return markdown(["Examples", "Most general", "Boundaries", "`predict`", "`next_example`"], rows)


@benchmark("A large tree as rules")
def tree_rules():
    """A CART tree is grown until pure on 100,000 generated rows of 30 columns, with a tenth of the labels flipped. Its
    rules are printed and then read back with `advise`. The result is a plain list, which cannot use the tree to find a
    row's rule."""
    X, y = continuous_table(100_000)
    y = np.where(np.random.default_rng(0).random(len(y)) < 0.1, 1 - y, y)
    learner = tw.CARTClassifier(pruning=None)
    fit = seconds(lambda: learner.fit(X, y), budget=0.5)
    tree = learner.model_
    text = str(tw.to_rules(tree))
    read, reading = once(tw.advise, None, text)
    times = {
        f"fit ({tree.n_leaves:,} leaves)": fit,
        "`to_rules` as text": seconds(lambda: str(tw.to_rules(tree)), budget=0.5),
        "`to_rules` as a frame": seconds(lambda: tw.to_rules(tree).to_frame(), budget=0.5),
        "read the text back": reading,
        "predict the rows by the tree": seconds(lambda: tree.predict(X), budget=0.5),
        "predict the rows by the rules read back": seconds(lambda: read.predict(X), budget=0.5),
    }
    return markdown(["Step", "Time", "Times the fit"], [[k, duration(v), f"{v / fit:.2f}"] for k, v in times.items()])
