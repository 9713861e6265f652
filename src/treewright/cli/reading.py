"""Reading what commands are given: models, rows for a model, and tables to learn from."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from treewright._runtime.errors import TreewrightError, note, suggestion
from treewright.cli.jit_policy import note_size
from treewright.cli.options import Group, split_names
from treewright.data.files import naming_file, read_batches, read_table
from treewright.data.make_table import filled_columns, table_from_file
from treewright.data.optional_columns import table_with_all
from treewright.data.table import Table
from treewright.importers.files import read_model
from treewright.views.captions import counted

if TYPE_CHECKING:
    import polars

    from treewright.learners.base import Learner
    from treewright.model.base import Model

TargetColumn = Annotated[
    str | None,
    Option(
        "--target",
        metavar="COL",
        help="The column of true answers. By default, the one that the model was fitted to predict.",
    ),
]
WeightColumn = Annotated[
    str | None,
    Option("--weight", metavar="COL", help="A column of row weights: a row of weight 5 counts as five rows."),
]


def load_model(path: Path) -> "Model":
    model = read_model(path)
    note_size(model.n_nodes)
    return model


def weight_column(path: Path, frame: Any, name: str | None) -> Any:
    if name is not None and name not in frame.columns:
        raise TreewrightError(f"{path} has no column {name!r} for --weight.{suggestion(name, frame.columns)}")
    return None if name is None else frame[name]


@dataclass(frozen=True)
class Reading(Group):
    """How to read files whose form does not speak for itself."""

    heading = "Reading files"
    order = 2

    encoding: Annotated[
        str | None, Option("--encoding", metavar="NAME", help="The text encoding, if not UTF-8: gbk, cp1252, ...")
    ] = None
    delimiter: Annotated[
        str | None,
        Option("--delimiter", metavar="MARK", help="The character between cells. By default it is detected."),
    ] = None
    decimal: Annotated[str | None, Option("--decimal", metavar="MARK", help='The decimal mark: "." or ",".')] = None
    date_format: Annotated[
        str | None,
        Option("--date-format", metavar="FORMAT", help="day-first, month-first, or a format such as %d.%m.%Y."),
    ] = None
    sheet: Annotated[str | None, Option("--sheet", metavar="NAME", help="The sheet of a workbook.")] = None
    header_row: Annotated[
        int | None, Option("--header-row", metavar="N", help="The row that holds the column names.")
    ] = None
    missing: Annotated[
        list[str] | None,
        Option(
            "--missing", metavar="TEXT", help="Another spelling of a missing value, such as ND or -999. Repeatable."
        ),
    ] = None
    first_year: Annotated[
        int | None, Option("--first-year", metavar="YEAR", help="The earliest year that a two-digit year can mean.")
    ] = None

    @property
    def given(self) -> dict[str, Any]:
        """Keywords for the functions of `data.files`."""
        options = asdict(self) | {"missing": split_names(self.missing) or None}
        return {name: value for name, value in options.items() if value is not None}

    def frame(self, path: Path, model: "Model | Table | None" = None) -> "polars.DataFrame":
        """A whole file. Read for a model, or like a table, its cells stay as they were typed."""
        frame = read_table(str(path), schema=None if model is None else model.schema, **self.given)
        note_size(frame.height * frame.width)
        return frame

    def batches(
        self, path: Path, model: "Model | Table", as_floats: Collection[str] = ()
    ) -> Iterator["polars.DataFrame"]:
        """A file for a model, a piece at a time."""
        for frame in read_batches(str(path), model.schema, as_floats, **self.given):
            note_size(frame.height * frame.width)
            yield frame

    def labelled(
        self, path: Path, model: "Model | Table", target: str | None = None
    ) -> tuple["polars.DataFrame", "polars.Series"]:
        """X and y for a model. X keeps every column, since a model ignores those that it does not know."""
        name = target or model.schema.target.name
        return self._parted(path, self.whole(path, model, name), model, name)

    def maybe_labelled(
        self, path: Path, model: "Model", target: str | None = None
    ) -> tuple["polars.DataFrame", "polars.Series | None"]:
        """`labelled`, but y is None where the file has no answers and none were asked for."""
        name = target or model.schema.target.name
        frame = self.whole(path, model, name)
        if target is None and (name not in frame.columns or frame[name].null_count() == frame.height):
            return (frame if model.schema.named else frame.drop(name, strict=False)), None
        return self._parted(path, frame, model, name)

    def unlabelled(self, path: Path, model: "Model", as_typed: bool = False) -> "polars.DataFrame":
        """X for a model or, with its cells `as_typed`, for other models too."""
        name = model.schema.target.name
        frame = self.frame(path, model) if as_typed else self.whole(path, model, name)
        return frame if model.schema.named else frame.drop(name, strict=False)

    def whole(self, path: Path, model: "Model | Table", target: str) -> "polars.DataFrame":
        """A whole file for a model, with its columns of numbers read as numbers."""
        from treewright.data.frames import joined

        frame = joined(list(self.batches(path, model, set(model.schema.names) - {target})))
        note_size(frame.height * frame.width)
        return frame

    @staticmethod
    def _parted(
        path: Path, frame: "polars.DataFrame", model: "Model | Table", name: str
    ) -> tuple["polars.DataFrame", "polars.Series"]:
        if any(other.schema.target.name == name for other in getattr(model, "others", ())):
            raise TreewrightError(f"This speaks only of the model's first answer. To score {name!r}, use evaluate.")
        if name not in frame.columns:
            raise TreewrightError(
                f"{path} has no column {name!r} of right answers.{suggestion(name, frame.columns)}"
                " Name it with --target."
            )
        return (frame if model.schema.named else frame.drop(name)), frame[name]

    def table(
        self,
        path: Path,
        model: "Model | Table",
        target: str | None = None,
        weight: str | None = None,
        every_column: bool = False,
        group: str | None = None,
    ) -> "Table":
        """Labelled rows encoded for a model: the columns that it tests, or every one that it was fitted on."""
        X, y = self.labelled(path, model, target)
        weights = weight_column(path, X, weight)
        if isinstance(model, Table):
            needed: Sequence[int] = filled_columns(model)
        else:
            needed = range(len(model.schema.columns)) if every_column else model.used_columns
        with naming_file(str(path)):
            table = table_with_all(model.schema, needed, X, y, weights, group)
            if not len(table):
                raise TreewrightError(f"No row has a right answer in {y.name!r}. Give labelled rows.")
        if table.n_unlabelled:
            note(f"{path}: left out {counted(table.n_unlabelled, 'row')} with no {y.name!r}.")
        return table


@dataclass(frozen=True)
class Training(Group):
    """What to learn from a file."""

    heading = "What to learn"
    order = 1

    target: Annotated[
        str | None, Option("--target", metavar="COL", help="The column to predict; the last by default.")
    ] = None
    task: Annotated[
        Literal["classification", "regression"] | None,
        Option("--task", help="Whether the target holds classes or numbers; inferred by default."),
    ] = None
    weight: WeightColumn = None
    ignore: Annotated[list[str] | None, Option("--ignore", metavar="COL", help="Leave a column out. Repeatable.")] = (
        None
    )

    def table(self, path: Path, reading: Reading, learner: "Learner") -> "Table":
        """The file as a table for the learner, whose settings say which columns are categories or identifiers."""
        # A long file is read with the help of kernels, so its size must be known beforehand.
        note_size(path.stat().st_size // 50 if path.is_file() else 0)
        table = table_from_file(
            str(path),
            self.target,
            weight=self.weight,
            ignore=self.ignore or (),
            task=self.task,
            **learner.table_settings(),
            **reading.given,
        )
        # Scoring a cut takes a step for each class.
        note_size(table.values.size * max(1, table.schema.n_outputs // 10))
        return table
