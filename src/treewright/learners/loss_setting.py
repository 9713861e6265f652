"""The `loss` and `quantile` settings."""

from treewright._runtime.errors import TreewrightError
from treewright.data.table import Table
from treewright.growth.gradient.losses import REGRESSION_LOSSES, Loss
from treewright.learners.base import FRACTION, Learner, one_of, setting, settings


@settings
class WithLoss(Learner):
    """A learner whose regressions minimise a loss of the user's choice."""

    loss: str = setting(
        default="squared_error",
        help="For a regression: squared_error, poisson (counts), tweedie (claims), absolute_error or quantile.",
        allowed=one_of(*REGRESSION_LOSSES),
    )
    quantile: float | None = setting(
        default=None, help="The quantile to predict, when the loss is quantile.", allowed=FRACTION
    )

    def loss_for(self, table: Table) -> Loss:
        """The loss, once it is known to suit the table's target."""
        if (self.loss == "quantile") != (self.quantile is not None):
            raise TreewrightError("The loss 'quantile' and the setting quantile, such as 0.9, go together. Give both.")
        if table.schema.is_classification:
            if self.loss != "squared_error":
                raise TreewrightError(
                    f"The loss {self.loss} is for a regression, but {table.schema.target.name!r} was read as classes."
                    " Set the task to regression."
                )
            return Loss("log_loss", n_classes=table.schema.n_outputs)
        loss = Loss(self.loss, 0.5 if self.quantile is None else float(self.quantile))
        loss.check(table)
        return loss
