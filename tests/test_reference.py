"""The API reference and `help` follow the code."""

import re

import pytest

import treewright as tw
from docs import make_api

ESTIMATORS = [getattr(tw, name) for name in tw.__all__ if hasattr(getattr(tw, name), "get_params")]


def test_the_reference_is_current():
    assert make_api.PATH.read_text(encoding="utf-8") == make_api.page(), "Run: python docs/make_api.py"


def test_the_reference_has_every_public_name():
    names = [*tw.__all__, *(inner for name in tw.__all__ for inner in getattr(getattr(tw, name), "__all__", ()))]
    entries = re.findall(r"^(?:#+ .*|- `\w+)", make_api.page(), re.MULTILINE)
    assert set(names) <= set(re.findall(r"\w+", " ".join(entries)))


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_help_shows_each_setting_once_with_its_default(estimator):
    shown = re.findall(r"^(\w+) : default=(.*)\n    \S", estimator.__doc__, re.MULTILINE)
    assert sorted(shown) == sorted((name, repr(value)) for name, value in estimator().get_params().items())
