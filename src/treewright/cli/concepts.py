"""treewright concepts"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from treewright import concepts
from treewright._runtime.errors import TreewrightError
from treewright.cli.options import DataFile, Json, split_names
from treewright.cli.printing import emit, emit_json
from treewright.cli.reading import Reading
from treewright.cli.tracing import ShowTrace, TraceLimit, TraceLines, trace_bounds
from treewright.data.files import naming_file
from treewright.data.sources import choose_columns

if TYPE_CHECKING:
    import polars

_Result = tuple[str, dict[str, Any]]


def command(
    data: DataFile,
    reading: Reading,
    target: Annotated[
        str | None, Option("--target", metavar="COL", help="The column of labels; the last by default.")
    ] = None,
    positive: Annotated[
        str | None, Option("--positive", metavar="LABEL", help="The positive label, if not yes, true or 1.")
    ] = None,
    all_positive: Annotated[
        bool, Option("--all-positive", help="There is no column of labels: every row is a positive example.")
    ] = False,
    ignore: Annotated[list[str] | None, Option("--ignore", metavar="COL", help="Leave a column out.")] = None,
    categorical: Annotated[
        list[str] | None, Option("--categorical", metavar="COL", help="Read a column of numbers as categories.")
    ] = None,
    new_rows: Annotated[
        Path | None,
        Option(
            "--new",
            metavar="FILE",
            help="Unlabelled rows to classify. The most informative one is suggested as the next to label.",
        ),
    ] = None,
    max_general: Annotated[
        int,
        Option(
            "--max-general",
            metavar="N",
            min=1,
            help="The most hypotheses to keep in the general boundary of the version space.",
        ),
    ] = 10_000,
    generalize: Annotated[
        bool, Option("--generalize", help="Find rules, or a curve for a numeric target, in place of a version space.")
    ] = False,
    operator: Annotated[
        list[str] | None,
        Option(
            "--operator",
            metavar="NAME",
            help="Use only this generalization operator: variables, drop, alternatives or curve.",
        ),
    ] = None,
    degree: Annotated[int | None, Option("--degree", metavar="N", help="The degree of a curve; 1 by default.")] = None,
    theory: Annotated[
        Path | None,
        Option(
            "--theory",
            metavar="RULES",
            help="A file of rules. They are used to prove --goal for one example, and the proof is generalized into"
            " a rule.",
        ),
    ] = None,
    goal: Annotated[
        str | None, Option("--goal", metavar="NAME", help="The concept, answer or relation of --theory to prove.")
    ] = None,
    row: Annotated[
        int, Option("--row", metavar="N", min=1, help="The example for which to prove --goal, counting rows from 1.")
    ] = 1,
    operational: Annotated[
        list[str] | None, Option("--operational", metavar="NAME", help="A predicate that a learnt clause may test.")
    ] = None,
    max_depth: Annotated[
        int | None,
        Option("--max-depth", metavar="N", help="The deepest nesting of clauses in a proof; 100 by default."),
    ] = None,
    max_steps: Annotated[
        int | None,
        Option("--max-steps", metavar="N", help="The most steps in the search for a proof; a million by default."),
    ] = None,
    output: Annotated[
        Path | None, Option("--output", metavar="FILE", help="Write the theory with the learnt clause in front.")
    ] = None,
    trace: ShowTrace = False,
    trace_limit: TraceLimit = None,
    trace_lines: TraceLines = None,
    as_json: Json = False,
) -> None:
    """Learn a concept from examples.

    By default, print the version space: the most specific and most general conjunctions that fit, and the best
    example to ask about next. With --generalize, print rules or a curve. With --theory and --goal, learn a rule
    from one example by explaining it. If the theory is Horn clauses, DATA is a text file of facts.
    """
    if (theory is None) != (goal is None):
        raise TreewrightError("--theory and --goal go together. Give both.")
    bounds, working = trace_bounds(trace, trace_limit, trace_lines), {}
    if bounds and (theory or generalize or operator or degree is not None):
        raise TreewrightError("--trace is for a version space. Leave it out.")
    for_clauses = {"operational": operational, "max_depth": max_depth, "max_steps": max_steps, "output": output}
    if theory is not None and goal is not None:
        from treewright.cli.clauses import holds_clauses, learn_clause

        if holds_clauses(theory):
            learn_clause(theory, goal, data, new_rows, split_names(operational), max_depth, max_steps, output, as_json)
            return
    if given := [name for name, value in for_clauses.items() if value is not None]:
        raise TreewrightError(f"--{given[0].replace('_', '-')} is for a --theory of Horn clauses. Leave it out.")
    X = reading.frame(data)
    if theory is not None and goal is not None:
        text, figures = _proof(theory, goal, X, row, None if new_rows is None else reading.frame(new_rows))
    else:
        with naming_file(data):
            ignored = [X.columns[at] for at in choose_columns(X.columns, split_names(ignore, X.columns))]
            X, y = X.drop(ignored), None
            if not all_positive:
                (position,) = choose_columns(X.columns, target or X.columns[-1])
                X, y = X.drop(X.columns[position]), X.to_series(position)
            options = {"positive": positive, "categorical_features": split_names(categorical, X.columns)}
            if generalize or operator or degree is not None:
                operators = split_names(operator) or (None if degree is None else "curve")
                found = concepts.generalize(
                    X, y, operators=operators, degree=1 if degree is None else degree, **options
                )
            else:
                if bounds:
                    from treewright.tracing.version_spaces import trace_version_space

                    steps = trace_version_space(concepts.VersionSpace(max_general=max_general, **options), X, y, bounds)
                    working = {"trace": steps.to_dict()}
                    if not as_json:
                        emit(f"{steps}\n\n")
                found = concepts.VersionSpace(X, y, max_general=max_general, **options)
        new = None if new_rows is None else reading.frame(new_rows, found)
        text, figures = _space(found, new) if isinstance(found, concepts.VersionSpace) else _rules(found, new)
    if as_json:
        emit_json(figures | working)
        return
    answers = [f"  row {number}: {_word(answer)}" for number, answer in enumerate(figures.get("answers", ()), 1)]
    emit("\n".join([text, *(["", f"Answers for {new_rows}", *answers] if answers else [])]))


def _word(answer: object) -> object:
    return ("yes" if answer else "no") if isinstance(answer, bool) else answer


def _proof(theory: Path, goal: str, X: "polars.DataFrame", row: int, new: "polars.DataFrame | None") -> _Result:
    from treewright.cli.advise import rule_file

    if row > X.height:
        raise TreewrightError(f"There is no row {row}: the table has {X.height:,}. Choose another with --row.")
    with rule_file(theory) as text:
        proof = concepts.prove(goal, text, X.row(row - 1, named=True))
    steps = [step._asdict() for step in proof.steps()]
    answers = {} if new is None else {"answers": proof.covers(new).tolist()}
    return str(proof), {"goal": proof.goal, "rule": proof.rule, "proof": steps, **answers}


def _space(space: Any, new: "polars.DataFrame | None") -> _Result:
    text, question = space.text(), space.next_example(new)
    if question is not None:
        place = "" if question.row is None else f"row {question.row + 1}: "
        text += f"\n\nAsk next ({question.share:.0%} of the hypotheses say yes)\n  {place}{question.text}"
    else:
        text += "\n\nNo example is left undecided." if new is None else "\n\nNone of the new rows is undecided."
    figures = {
        "specific": str(space.specific),
        "general": [str(hypothesis) for hypothesis in space.general],
        "next_example": question and {"example": question.example, "share": question.share},
    }
    return text, figures | ({} if new is None else {"answers": space.predict(new).tolist()})


def _rules(found: Any, new: "polars.DataFrame | None") -> _Result:
    figures = {"text": str(found), "operators": found.operators}
    remark = f"Operators used: {', '.join(found.operators) or 'none'}"
    if found.operators == ("curve",):
        figures |= {"coefficients": found.coefficients, "intercept": found.intercept, "rmse": found.rmse}
        remark = f"Root mean squared error on the examples themselves: {found.rmse:.4g}"
    return f"{found}\n\n{remark}", figures | ({} if new is None else {"answers": found.predict(new).tolist()})
