import pytest
from PIL import Image

from patchbench.data import open_dataset, read_images


@pytest.fixture(autouse=True)
def no_stray_data(tmp_path, monkeypatch, request):
    """An empty data folder and working folder, unless the test asks for the photographs."""
    if "photographs" not in request.fixturenames:
        monkeypatch.setenv("PATCHBENCH_DATA", str(tmp_path / "data folder"))
        monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def cars(private_cache):
    """32 images: car 0 from the first camera and the second, then car 1, and so on."""
    samples = open_dataset("generated-cars[identities=16]").samples
    return read_images(sorted(samples, key=lambda each: (each.identity, each.camera)), (32, 64))


@pytest.fixture
def write(tmp_path, cars):
    """Saves the cars, in order, under the names given, and returns their folder."""

    def save(names, folder="photos"):
        for name, image in zip(names, cars, strict=False):
            path = tmp_path / folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(path, lossless=True)
        return tmp_path / folder

    return save
