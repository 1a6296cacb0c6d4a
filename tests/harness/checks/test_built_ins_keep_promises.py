import pytest

from patchbench.checks import check_plugin
from patchbench.registry.catalogue import installed

# What would download a model or photographs is left to whoever names it.
BUILT_IN = [
    each
    for each in installed().plugins
    if each.source == "patchbench"
    and not each.traits["requires"]
    and not each.traits.get("fetch")
    and each.name != "uiuc-cars"
]
LESS = {"generated-cars": {"identities": 12}, "hog-svm": {"cells": [16], "C": [0.1]}}


@pytest.mark.parametrize("plugin", BUILT_IN, ids=lambda each: f"{each.kind} {each.name}")
def test_every_built_in_passes(plugin):
    assert {each.status for each in check_plugin(plugin.choose(**LESS.get(plugin.name, {})))} == {"ok"}
