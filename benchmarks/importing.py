"""Imported boosted models: opening and predicting beside their own libraries, TL2cgen and ONNX Runtime."""

import os
import subprocess
import sys
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

import treewright as tw
from benchmarks.harness import benchmark, continuous_table, duration, markdown, seconds

THREADS = os.cpu_count()
N_SINGLE_ROWS = 2000
# Each loads the file named by `path`, and predicts the frame `X`.
OWN_LIBRARY = {
    "xgboost": "import xgboost; xgboost.Booster(model_file=path).inplace_predict(X)",
    "lightgbm": "import lightgbm; lightgbm.Booster(model_file=path).predict(X)",
}


@cache
def fitted():
    """The rows, and each library's default classifier by name."""
    import lightgbm
    import xgboost

    X, y = continuous_table(100_000)
    return X, {
        f"XGBoost {xgboost.__version__}": xgboost.XGBClassifier(n_jobs=THREADS).fit(X, y),
        f"LightGBM {lightgbm.__version__}": lightgbm.LGBMClassifier(n_jobs=THREADS, verbose=-1).fit(X, y),
    }


def compiled_by_tl2cgen(source, folder):
    import tl2cgen
    import treelite

    if hasattr(source, "get_booster"):
        model, dtype = treelite.frontend.from_xgboost(source.get_booster()), "float32"
    else:
        model, dtype = treelite.frontend.from_lightgbm(source.booster_), "float64"
    library = Path(folder, f"{type(source).__name__}.so")
    tl2cgen.export_lib(model, "gcc", library, {"parallel_comp": THREADS})
    predictor = tl2cgen.Predictor(library, nthread=THREADS)
    return lambda X: predictor.predict(tl2cgen.DMatrix(np.asarray(X, dtype), dtype=dtype))


def onnx_session(source, n_columns):
    import onnxmltools
    import onnxruntime
    from onnxmltools.convert.common.data_types import FloatTensorType

    inputs = [("X", FloatTensorType([None, n_columns]))]
    if hasattr(source, "get_booster"):
        graph = onnxmltools.convert_xgboost(source, initial_types=inputs)
    else:
        graph = onnxmltools.convert_lightgbm(source, initial_types=inputs, zipmap=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(graph.SerializeToString(), options)


@benchmark("Predicting a batch with an imported model")
def predict_imported():
    """Each library's default classifier has 100 trees and is fitted on a generated table of 100,000 x 30. The table
    below times the whole `predict_proba` call on those rows, using every core. Each contender gets the array as float32
    and as float64, and its better time counts. TL2cgen's time includes building its matrix, but not compiling the
    model. The ratio is the faster peer's time divided by treewright's.
    """
    X, sources = fitted()
    forms, rows = (X, X.astype(np.float32)), []
    with tempfile.TemporaryDirectory() as folder:
        for name, source in sources.items():
            model = tw.import_model(source)
            np.testing.assert_allclose(model.predict_proba(X), source.predict_proba(X), atol=1e-5)
            calls = model.predict_proba, source.predict_proba, compiled_by_tl2cgen(source, folder)
            ours, *theirs = (min(seconds(lambda f=f, X=X: f(X), 15, 0.7) for X in forms) for f in calls)
            importing = seconds(lambda source=source: tw.import_model(source))
            rows.append([name, *map(duration, (importing, ours, *theirs)), f"{min(theirs) / ours:.1f}"])
    return markdown(["Model", "Import", "treewright", "Own library", "TL2cgen", "Ratio"], rows)


@benchmark("Predicting one row with an imported model")
def predict_imported_row():
    """The same models predict the label of 2,000 different rows, one at a time, from Python. treewright is given a
    row of the array. ONNX Runtime is given a float32 matrix that was made beforehand, and uses one thread, which is its
    fastest setting for one row.
    """
    X, sources = fitted()
    single, rows = list(X[:N_SINGLE_ROWS]), []
    feeds = [{"X": row[np.newaxis].astype(np.float32)} for row in single]
    for name, source in sources.items():
        model, session = tw.import_model(source), onnx_session(source, X.shape[1])
        label = [session.get_outputs()[0].name]
        ours = seconds(lambda model=model: [model.predict_one(row) for row in single], 15)
        theirs = seconds(lambda session=session, label=label: [session.run(label, feed) for feed in feeds], 15)
        rows.append([name, duration(ours / len(single)), duration(theirs / len(single)), f"{theirs / ours:.1f}"])
    return markdown(["Model", "treewright", "ONNX Runtime", "Ratio"], rows)


def saved_models(folder, X, y, n_trees):
    """Each file's description, path and library."""
    import lightgbm
    import xgboost

    settings = {"n_estimators": n_trees, "learning_rate": 0.005, "max_bin": 16, "n_jobs": 1}
    paths = [Path(folder, f"{n_trees}.{ending}") for ending in ("json", "ubj", "txt")]
    source = xgboost.XGBRegressor(**settings).fit(X, y)
    for path in paths[:2]:
        source.save_model(path)
    lightgbm.LGBMRegressor(**settings, verbose=-1).fit(X, y).booster_.save_model(paths[2])
    return zip(
        ("XGBoost JSON", "XGBoost UBJSON", "LightGBM text"), paths, ("xgboost", "xgboost", "lightgbm"), strict=True
    )


@benchmark("Importing a file and predicting")
def import_file():
    """Each time covers opening a saved regression model and predicting 10 rows of 10 columns. Trees have each library's
    default size. "In Python" is inside a running process. "Whole process" is `treewright predict` with its code already
    compiled, beside a script that imports pandas and the model's own library, reads the same CSV file and predicts.
    """
    X, y = continuous_table(1000, 10, n_classes=0)
    X, rows = pd.DataFrame(X).add_prefix("c"), []
    with tempfile.TemporaryDirectory() as folder:
        X[:10].to_csv(table := Path(folder, "rows.csv"), index=False)
        for n_trees in (100, 5000):
            for name, path, library in saved_models(folder, X, y, n_trees):
                start = f"import pandas; path, X = {str(path)!r}, pandas.read_csv({str(table)!r}); "
                commands = ["-m", "treewright", "predict", path, table], ["-c", start + OWN_LIBRARY[library]]
                calls = [
                    lambda path=path: tw.import_model(path).predict(X[:10]),
                    partial(exec, OWN_LIBRARY[library], {"path": str(path), "X": X[:10]}),
                    *(
                        partial(subprocess.run, [sys.executable, *line], capture_output=True, check=True)
                        for line in commands
                    ),
                ]
                times = (duration(seconds(call, budget=0.5)) for call in calls)
                rows.append([name, f"{n_trees:,}", f"{path.stat().st_size / 1e6:.1f} MB", *times])
    return markdown(
        ["File", "Trees", "Size", "In Python", "Own library", "Whole process", "Own library's script"], rows
    )
