"""A model file of ours, XGBoost's or LightGBM's, told apart by how it starts. It is only ever read as data."""

import json
from pathlib import Path

import numpy as np

from treewright._runtime.files import PathLike
from treewright.importers.refusal import Refusal, importing
from treewright.importers.ubjson import is_ubjson, read_ubjson
from treewright.model.base import Model
from treewright.model.storage import check_model, load, reporting_damage
from treewright.model.storage.records import Damage

_SAVE_JSON = 'In XGBoost, call save_model("model.json")'
_PICKLE = "it is a pickle, and loading one runs code", "If you trust it, load it yourself and pass the object"
_XGBOOST_BINARY = "it is in the binary format of XGBoost before 2.1", _SAVE_JSON
_XGBOOST_DUMP = "it is a dump of XGBoost's trees, without the base score or the objective", _SAVE_JSON
_REFUSED = {
    **{b"\x80" + bytes([protocol]): _PICKLE for protocol in range(2, 6)},
    b"binf": _XGBOOST_BINARY,
    **dict.fromkeys((b"booster[0]", b'[\n  { "nodeid"'), _XGBOOST_DUMP),
}
_START_BYTES = 64


def is_foreign_model(path: PathLike) -> bool:
    """Whether a file starts as XGBoost's or LightGBM's do."""
    start = b"".join(_start(path).split())
    return is_ubjson(start) or start.startswith((b"treeversion=", b'{"learner"', b'{"name":"tree"'))


def read_model(path: PathLike) -> Model:
    start = _start(path)
    with importing(path), reporting_damage(path):
        for mark, refusal in _REFUSED.items():
            if start.startswith(mark):
                raise Refusal(*refusal)
        if not start.lstrip().startswith(b"{") and not is_foreign_model(path):
            return load(path)
        model = _parse(Path(path).expanduser().read_bytes())
        check_model(model)
        return model


def _start(path: PathLike) -> bytes:
    """Nothing for a pipe, which can be read only once, or for a file that `load` will say it cannot read."""
    file = Path(path).expanduser()
    try:
        if not file.is_file():
            return b""
        with file.open("rb") as opened:
            return opened.read(_START_BYTES).removeprefix(b"\xef\xbb\xbf")
    except OSError:
        return b""


def _parse(content: bytes) -> Model:
    from treewright.importers import lightgbm, lightgbm_formats, xgboost

    try:
        with np.errstate(all="ignore"):
            if is_ubjson(content):
                document = read_ubjson(content)
            elif (text := content.decode("utf-8-sig").lstrip()).startswith("{"):
                document = json.loads(text)
            else:
                return lightgbm.from_saved(lightgbm_formats.read_text(text))
            if "learner" in document:
                return xgboost.from_document(document)
            if "tree_info" in document:
                return lightgbm.from_saved(lightgbm_formats.read_json(document))
    except json.JSONDecodeError as error:
        raise Damage(f"its JSON is cut short or malformed at line {error.lineno}, column {error.colno}") from error
    # Any part of a document may be absent, or of another type or size than it should be.
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise Damage("it is cut short, or some part of it is malformed") from error
    raise Refusal("it is JSON, but no model of XGBoost or LightGBM", "Save one with the library's save_model")
