"""The flash that the C export takes on a microcontroller."""

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import treewright as tw
from benchmarks.harness import benchmark, continuous_table, markdown

CORTEX_M4 = "-mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16"
CORTEX_M0 = "-mcpu=cortex-m0plus -mthumb"
LINKED = "-Os -w -ffunction-sections -fdata-sections -Wl,--gc-sections -nostartfiles --specs=nano.specs"


def flash(source, entry, processor, include="."):
    """The bytes of a program that holds this function and whatever it needs, the compiler's own routines included."""
    with TemporaryDirectory() as folder:
        Path(folder, "model.c").write_text(source)
        options = [*processor.split(), *LINKED.split(), f"-I{include}", f"-Wl,--entry={entry}"]
        subprocess.run(["arm-none-eabi-gcc", *options, "model.c", "-lm"], cwd=folder, check=True)
        sizes = subprocess.run(["arm-none-eabi-size", "a.out"], cwd=folder, check=True, capture_output=True).stdout
    text, data = sizes.splitlines()[1].split()[:2]
    return int(text) + int(data)


def emlearn_flash(forest, is_whole, processor):
    """Its smallest form that can take the table's values. Its table form takes only 16-bit integers."""
    # Importing it makes every floating-point warning an error.
    with np.errstate():
        import emlearn

    sizes = []
    for method, dtype in [("inline", "int16_t"), ("loadable", "int16_t")] if is_whole else [("inline", "float")]:
        source = emlearn.convert(forest, method=method, dtype=dtype).save(name="peer")
        call = "peer_predict(" if method == "inline" else "eml_trees_predict(&peer, "
        if not hasattr(forest, "classes_") and method == "loadable":
            call = "eml_trees_regress1(&peer, "
        answer = "int" if hasattr(forest, "classes_") else "float"
        source += f"\n{answer} entry(const {dtype} *row) {{ return {call}row, {forest.n_features_in_}); }}\n"
        sizes.append(flash("#include <stdint.h>\n" + source, "entry", processor, emlearn.includedir))
    return min(sizes)


def tables():
    from sklearn import datasets

    sensor, activity = continuous_table(5000, 12, n_classes=4)
    return {
        "digits": datasets.load_digits(return_X_y=True),
        "generated, 12-bit integers": (np.rint(sensor / np.abs(sensor).max() * 2047), activity),
        "generated, floats": (sensor, activity),
        "breast cancer": datasets.load_breast_cancer(return_X_y=True),
        "wine": datasets.load_wine(return_X_y=True),
        "diabetes (regression)": datasets.load_diabetes(return_X_y=True),
    }


@benchmark("Flash on a microcontroller")
def flash_on_a_microcontroller():
    """scikit-learn random forests are exported as C, compiled for a Cortex-M with `-Os`, and linked with everything
    that the prediction calls. Sizes are in bytes, and the figure in brackets is treewright's size over emlearn's. On
    tables of integers emlearn uses the smaller of its two forms, and on the others its only form for floats. emlearn
    keeps only each leaf's winning class, or its number as a float. treewright keeps every leaf's probabilities, and is
    checked against scikit-learn on every row."""
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    from treewright.export.c.run import c_runner

    rows = []
    for name, (X, y) in tables().items():
        learner = RandomForestRegressor if "regression" in name else RandomForestClassifier
        for n_trees, depth in [(10, None), (50, None), (30, 8)]:
            forest = learner(n_trees, max_depth=depth, random_state=0).fit(X[::2], y[::2])
            model = tw.from_sklearn(forest)
            source = tw.to_c(model)
            np.testing.assert_allclose(c_runner(model, source, "model")(X).predictions, forest.predict(X), rtol=1e-12)
            row = [name, n_trees, depth or "full", f"{model.n_nodes:,}"]
            for processor in (CORTEX_M4, CORTEX_M0):
                ours = flash(source, "model_predict", processor)
                theirs = emlearn_flash(forest, (np.rint(X) == X).all(), processor)
                row += [f"{theirs:,}", f"{ours:,} ({ours / theirs:.2f})"]
            rows.append(row)
    return markdown(["Table", "Trees", "Depth", "Nodes", "emlearn, M4F", "Ours", "emlearn, M0+", "Ours"], rows)
