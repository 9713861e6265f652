"""C5.0 and rpart, run through `Rscript` on given folds."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np

SCRIPT = """
arguments <- commandArgs(TRUE)
table <- read.csv(arguments[1], stringsAsFactors = TRUE, na.strings = "")
table <- table[sapply(table, function(column) length(unique(na.omit(column))) > 1)]
set.seed(0)
for (index in seq_len(as.integer(arguments[2])) - 1) {
  train <- subset(table, fold != index, -fold)
  test <- subset(table, fold == index, -fold)
  if (is.factor(table$y)) {
    model <- C50::C5.0(subset(train, select = -y), train$y)
    cat(sum(predict(model, test) != test$y), model$size, "")
  } else {
    model <- rpart::rpart(y ~ ., train, cp = 0, minsplit = 2, minbucket = 1)
    model <- rpart::prune(model, model$cptable[which.min(model$cptable[, "xerror"]), "CP"])
    cat(sum((predict(model, test) - test$y)^2), sum(model$frame$var == "<leaf>"), "")
  }
}
"""


def peer_losses(table, folds, n_folds):
    """For each fold, the held-out errors (squared, in a regression) and the leaves. C5.0 for classes, else rpart."""
    import pandas as pd

    def as_names(codes):
        return [None if np.isnan(code) else f"v{int(code)}" for code in codes]

    columns = zip(table.schema.columns, table.values.T, strict=True)
    frame = pd.DataFrame({f"x{at}": as_names(x) if column.is_nominal else x for at, (column, x) in enumerate(columns)})
    frame = frame.assign(y=as_names(table.target) if table.schema.is_classification else table.target, fold=folds)
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(Path(folder, "table.csv"), index=False)
        Path(folder, "peer.R").write_text(SCRIPT)
        command = ["Rscript", "peer.R", "table.csv", str(n_folds)]
        printed = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout
    return np.array(printed.split(), float).reshape(-1, 2)
