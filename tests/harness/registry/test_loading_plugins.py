import sys
import textwrap

import pytest
from typer.testing import CliRunner

import patchbench
from patchbench import PluginError, UsageError
from patchbench.cli.main import app
from patchbench.registry.catalogue import Catalogue

EDGES = '''
    import patchbench

    @patchbench.similarity
    def edges(image, sigma=1.5):
        """Where it changes."""
        return image
'''


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes a file into a folder on the path, and forgets its modules afterwards."""
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path)])

    def write(name, text):
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    yield write
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


@pytest.fixture
def install(write):
    def install(package, entry, files):
        write(f"{package}-1.dist-info/METADATA", f"Name: {package}\nVersion: 1\n")
        write(f"{package}-1.dist-info/entry_points.txt", f"[patchbench]\n{package} = {entry}\n")
        return [write(name, text) for name, text in files.items()]

    return install


def names(plugins):
    return [each.name for each in plugins]


def test_every_built_in_module_imports_and_has_a_summary():
    catalogue = Catalogue()
    assert catalogue.broken == []
    assert [each.name for each in catalogue.plugins if not each.summary] == []


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("import absent_library", "ModuleNotFoundError: No module named 'absent_library' (bad.py, line 1)"),
        ("def f(:", "SyntaxError"),
        ("raise SystemExit(3)", "SystemExit: 3"),
        ("import patchbench\npatchbench.similarity(color=True)", "Did you mean 'colour'?"),
        ("import patchbench\npatchbench.similarity('edges')", "write @patchbench.similarity(name=...)"),
        ("import patchbench\npatchbench.similarity(name='a,b')", "cannot be named 'a,b'"),
        (
            "import patchbench\n@patchbench.hookimpl\ndef patchbench_collect(module): 1 / 0",
            "ZeroDivisionError",
        ),
    ],
)
def test_a_broken_package_is_listed_and_the_others_work(install, text, error):
    install("bad", "bad", {"bad.py": text})
    install("good", "good", {"good.py": EDGES})
    catalogue = Catalogue()
    [broken] = catalogue.broken
    assert broken.source == "bad" and error in broken.error
    assert {"edges", "ncc"} <= set(names(catalogue.of_kind("similarity")))
    with pytest.raises(UsageError, match="bad failed to load"):
        catalogue.choose("similarity", "its-own")


def test_a_package_is_searched_and_one_broken_module_costs_only_itself(install):
    files = {"many/__init__.py": "", "many/bad.py": "1 / 0", "many/good.py": EDGES, "many/_slow.py": "1 / 0"}
    files |= {"many/lazy/__init__.py": "def __getattr__(name): ...", "many/lazy/slow.py": "1 / 0"}
    install("many", "many", files)
    catalogue = Catalogue()
    assert [each.source for each in catalogue.broken] == ["many.bad"]
    assert catalogue.choose("similarity", "edges").plugin.source == "many"


def test_a_hook_in_any_module_of_a_package_is_called_once(install):
    hook = "import patchbench\n@patchbench.hookimpl\ndef patchbench_figures(): return {'mine': ''}"
    lazy = "def __dir__(): return ['slow']\ndef __getattr__(name): raise SystemExit(name)"
    files = {"own/__init__.py": lazy, "own/a.py": hook, "own/b.py": "from own.a import patchbench_figures"}
    install("own", "own", files)
    sources = [each.function.__module__ for each in Catalogue().hook.patchbench_figures.get_hookimpls()]
    assert sources.count("own.a") == 1


def test_an_entry_point_may_name_one_object_if_it_is_decorated(install):
    install("one", "one:edges", {"one.py": EDGES})
    install("plain", "plain:f", {"plain.py": "def f(image): ..."})
    catalogue = Catalogue()
    assert "edges" in names(catalogue.plugins)
    assert [(each.source, "not decorated" in each.error) for each in catalogue.broken] == [("plain", True)]


def test_two_plugins_of_one_name_are_an_error_that_names_both(install, write):
    install("first", "first", {"first.py": EDGES})
    with pytest.raises(PluginError, match=r"Both first and second\.py define the similarity 'edges'"):
        Catalogue([write("second.py", EDGES)])


def test_models_of_different_tasks_may_share_a_name(write):
    text = "import patchbench\n@patchbench.model(name='gamma', tasks={!r})\nclass Mine: ..."
    catalogue = Catalogue([write("apart.py", text.format("other"))])
    assert catalogue.choose("model", "gamma", "other").plugin.source == "apart.py"
    assert catalogue.choose("model", "gamma", "car-identification").plugin.source == "patchbench"
    with pytest.raises(PluginError, match="Both"):
        Catalogue([write("clash.py", text.format(("other", "car-identification")))])


@pytest.mark.parametrize(
    ("hook", "error"),
    [
        ("@patchbench.hookimpl\ndef patchbench_colect(module): ...", "Did you mean 'patchbench_collect'"),
        ("@patchbench.hookimpl\ndef patchbench_collect(modul): ...", "modul"),
        ("def patchbench_collect(module): ...", "would never be called"),
        ("def patchbench_rendr(run): ...", "named patchbench_render"),
    ],
)
def test_a_wrong_hook_is_an_error_that_names_its_source(write, hook, error):
    with pytest.raises(PluginError, match=rf"(?s)hooked\.py: .*{error}"):
        Catalogue([write("hooked.py", f"import patchbench\n{hook}")])


def test_a_file_brings_its_own_plugins_and_not_those_that_it_imports(install, write):
    [both] = install("both", "both", {"both.py": EDGES})
    write("neighbour.py", EDGES.replace("edges", "nearby"))
    mine = write(
        "mine.py", "from neighbour import nearby\nfrom patchbench_plugins.similarities.ncc import ncc"
    )
    assert names(Catalogue([mine, both, mine]).from_files) == ["nearby", "edges"]


def test_a_file_is_read_again_after_an_edit(write):
    assert names(Catalogue([write("mine.py", EDGES)]).from_files) == ["edges"]
    assert names(Catalogue([write("mine.py", EDGES.replace("edges", "lines"))]).from_files) == ["lines"]


@pytest.mark.parametrize(
    ("name", "error"),
    [("random.py", "has the module name of"), ("a.b.py", "extra dot"), ("notes.txt", "is not a .py file")],
)
def test_a_file_that_cannot_be_imported_by_name_is_refused(write, name, error):
    with pytest.raises(UsageError, match=error):
        Catalogue([write(name, EDGES)])


def test_a_plugin_says_how_to_install_what_it_requires(write):
    file = write("needy.py", EDGES.replace("similarity", "similarity(requires={'absent': 'mine[big]'})"))
    with pytest.raises(UsageError, match=r"pip install 'mine\[big\]'"):
        Catalogue([file]).choose("similarity", "edges")
    assert "pip install 'mine[big]'" in CliRunner().invoke(app, ["list", "--plugin", str(file)]).output


def test_the_list_has_summaries_parameters_packages_and_errors(install):
    install("bad", "bad", {"bad.py": "import absent_library"})
    install("good", "good", {"good.py": EDGES})
    result = CliRunner().invoke(app, ["list", "similarity"])
    words = " ".join(result.output.split())
    assert result.exit_code == 0
    assert "edges good Where it changes. [sigma=1.5]" in words
    assert "bad failed to load. ModuleNotFoundError" in words
    assert "max-min" not in words


def test_a_name_of_another_kind_is_pointed_out():
    with pytest.raises(UsageError, match="There is a selector of that name"):
        patchbench.load_plugin("similarity", "cmi")
