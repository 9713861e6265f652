"""treewright advise"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from treewright._runtime.errors import TreewrightError
from treewright.advice.advise import advise
from treewright.advice.checks import check_rules
from treewright.advice.parser import parse
from treewright.advice.syntax import RuleError
from treewright.cli.options import Json, ModelOutput
from treewright.cli.printing import emit, emit_json, tell
from treewright.cli.reading import Reading, WeightColumn, load_model, weight_column
from treewright.data.sources import choose_columns
from treewright.saving import save


@contextmanager
def rule_file(path: Path) -> Iterator[str]:
    """The text of a file of rules. Mistakes found in it within the block are given its name."""
    try:
        text = path.expanduser().read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise TreewrightError(
            f"{path} is not UTF-8 text. Save it as UTF-8, or check that it holds the rules."
        ) from None
    try:
        yield text
    except RuleError as error:
        raise TreewrightError(f"{path}, l{str(error)[1:]}") from None


def command(
    rules: Annotated[Path, Argument(metavar="RULES", help="A text file of rules, as treewright rules prints them.")],
    reading: Reading,
    data: Annotated[Path | None, Argument(metavar="[DATA]", help="Labelled rows to try the rules on.")] = None,
    model_file: Annotated[
        Path | None, Option("--model", metavar="MODEL", help="The model to use for rows that match no rule.")
    ] = None,
    target: Annotated[
        str | None,
        Option(
            "--target",
            metavar="COL",
            help="The column of true answers. By default, the one that the rules name after THEN.",
        ),
    ] = None,
    weight: WeightColumn = None,
    output: ModelOutput = None,
    full: Annotated[bool, Option("--full", help="List every rule and finding, however many.")] = False,
    strict: Annotated[
        bool,
        Option(
            "--strict",
            help="Fail and save nothing if the check finds any problem, other than a gap that --model covers.",
        ),
    ] = False,
    as_json: Json = False,
) -> None:
    """Check rules for redundancy, conflicts and gaps, try them on DATA, and put them ahead of a model.

    The first rule that a row meets answers it. For example:

    \b
        IF age < 18 THEN minor
        IF minor AND NOT guarantor = yes THEN decision = deny
    """
    model = None if model_file is None else load_model(model_file)
    with rule_file(rules) as text:
        limit = None if full else 100
        if data is None:
            findings = check_rules(text, model, limit=limit)
            figures, report = {"findings": findings.to_dict()}, findings.text(None if full else 10)
        else:
            from treewright.advice.review import review

            document = parse(text, None if model is None else model.schema)
            if model is not None:
                X, y = reading.labelled(data, model, target)
            else:
                X = reading.frame(data)
                decided = next((one.name.text for one in document.statements if one.value), None)
                (position,) = choose_columns(X.columns, target or (decided if decided in X.columns else X.columns[-1]))
                X, y = X.drop(X.columns[position]), X.to_series(position).alias(decided or X.columns[position])
            found = review(model, document, X, y, sample_weight=weight_column(data, X, weight), limit=limit)
            findings, figures, report = found.findings, found.to_dict(), found.text(None if full else 40)
        emit_json(figures) if as_json else emit(report)
        faults = findings.redundant + findings.starved + findings.conflicts + findings.unused + findings.unsettled
        if strict and (faults or (findings.gaps and model is None)):
            tell("treewright: the rules have the faults listed. Correct them, or leave out --strict.")
            raise Exit(1)
        if output is not None:
            save(advise(model, text) if data is None else found.model, output)
            tell(f"Saved the advised model to {output}")
