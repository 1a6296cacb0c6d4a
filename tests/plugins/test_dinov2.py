"""No test here downloads anything: the model is a tiny one with random weights, in a folder."""

import importlib.util
import subprocess
import sys

import numpy as np
import pytest

import patchbench
from patchbench.matching import Matcher


@pytest.mark.parametrize(("kind", "name"), [("similarity", "dinov2"), ("baseline", "dinov2-global")])
def test_without_the_extra_it_says_how_to_install_it(monkeypatch, tmp_path, kind, name):
    find = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util, "find_spec", lambda module: None if module == "torch" else find(module)
    )
    with pytest.raises(patchbench.UsageError, match=r"pip install 'patchbench\[dinov2\]'"):
        patchbench.run(**{kind: name}, out=tmp_path)


def test_it_is_in_no_default_list_and_listing_it_imports_no_network():
    code = (
        "import sys; from patchbench.registry.catalogue import installed\n"
        "tasks = [each.target.axes for each in installed().of_kind('task')]\n"
        "print('dinov2' in repr(tasks), 'torch' in sys.modules, 'dinov2' in repr(installed().plugins))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == [
        "False",
        "False",
        "True",
    ]


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    torch.manual_seed(0)
    config = transformers.Dinov2Config(
        hidden_size=16, num_hidden_layers=1, num_attention_heads=2, patch_size=14
    )
    model, folder = transformers.Dinov2Model(config).eval(), tmp_path_factory.mktemp("model")
    model.save_pretrained(folder)

    def states(image):
        pixels = (image / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
        return (
            model(torch.tensor(pixels).float().permute(2, 0, 1)[None]).last_hidden_state[0].detach().numpy()
        )

    return folder, states


def test_tokens_come_from_a_folders_model_in_their_places(tiny):
    folder, states = tiny
    image = np.random.default_rng(0).integers(256, size=(42, 70, 3), dtype=np.uint8)
    expected = states(image)
    dense = Matcher(patchbench.load_plugin("similarity", f"dinov2[model={str(folder)!r},stride=14]"))
    units = expected[1:] / np.linalg.norm(expected[1:], axis=1, keepdims=True)
    assert dense.encode(image).encoding == pytest.approx(units.reshape(3, 5, 16), abs=1e-4)
    whole = patchbench.load_plugin("baseline", f"dinov2-global[model={str(folder)!r},patches=15]").build()
    assert whole.describe([image])[0] == pytest.approx(expected[0], abs=1e-4)
    by_eight = Matcher(patchbench.load_plugin("similarity", f"dinov2[model={str(folder)!r}]"))
    assert by_eight.encode(image).encoding.shape == (5, 8, 16)


def test_a_folder_without_a_model_is_named(tiny, tmp_path):
    with pytest.raises(patchbench.UsageError, match=f"Cannot load DINOv2 from .*{tmp_path.name}"):
        patchbench.load_plugin("similarity", f"dinov2[model={str(tmp_path)!r}]").build()
