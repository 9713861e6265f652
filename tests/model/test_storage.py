import numpy as np
import pytest

import treewright as tw
from tests.random_models import as_frame, awkward_rows, random_model


@pytest.mark.parametrize("seed", range(60))
def test_a_loaded_model_is_the_saved_one(seed, tmp_path):
    rng = np.random.default_rng(seed)
    model = random_model(rng)
    tw.save(model, tmp_path / "a.tw")
    loaded = tw.load(tmp_path / "a.tw")
    frame = as_frame(model.schema, awkward_rows(rng, model))
    assert loaded.predict(frame).tolist() == model.predict(frame).tolist()
    tw.save(loaded, tmp_path / "b.tw")
    assert (tmp_path / "a.tw").read_bytes() == (tmp_path / "b.tw").read_bytes()
