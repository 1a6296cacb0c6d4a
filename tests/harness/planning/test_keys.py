import importlib
import sys
import textwrap

import numpy as np
import pytest

from patchbench.planning.code import CodeReader
from patchbench.planning.keys import Keys
from patchbench.running.store import Store


def key(value, notes=None):
    return Keys(CodeReader((), notes)).of(value)


@pytest.fixture
def files(tmp_path, monkeypatch):
    """Write files, and return the key of ``main.f``."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    before, notes = set(sys.modules), Store(tmp_path / "notes")

    def write(texts):
        for name, text in texts.items():
            (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
            (tmp_path / name).write_text(textwrap.dedent(text))
        importlib.invalidate_caches()
        try:
            function = importlib.import_module("main").f
            found = key(function, notes)
            assert found == key(function)
            return found
        finally:
            for name in set(sys.modules) - before:
                if str(tmp_path) in repr(sys.modules[name]):
                    del sys.modules[name]

    return write


@pytest.mark.parametrize(
    ("main", "helpers"),
    [
        ("import a\ndef f(): return a.X", {"a.py": "from b import X"}),
        (
            "def f():\n from pack.inner import X",
            {"pack/__init__.py": "", "pack/inner.py": "from .more import X"},
        ),
        ("def f():\n import space.deep.inner", {"space/deep/inner.py": "import b"}),
        ("import importlib\ndef f(): importlib.import_module('b')", {}),
        ("def g():\n import b\ndef f(): return g()", {}),
        ("def g():\n import b\ndef f(): return globals()['g']()", {}),
        ("def f():\n import this", {"this.py": "import b"}),
        (
            "from pack.maker import make\nf = make()",
            {
                "pack/__init__.py": "",
                "pack/maker.py": "def make():\n def made():\n  from . import more\n return made",
            },
        ),
    ],
)
def test_a_key_follows_imports_of_every_form(files, main, helpers):
    ends = {"b.py": "X = 1", "pack/more.py": "X = 1"}
    first = files({"main.py": main, **helpers, **ends})
    assert files(dict.fromkeys(ends, "X = 1  # A comment.")) == first
    assert files(dict.fromkeys(ends, "X = 2")) != first


def test_a_key_ignores_what_its_function_cannot_reach(files):
    main = "SCALE = {}\ndef unused(): return {}\ndef f(): return SCALE"
    first = files({"main.py": main.format(1, 1)})
    assert files({"main.py": main.format(1, 2)}) == first
    assert files({"main.py": main.format(2, 1)}) != first


def test_a_key_covers_the_versions_of_packages_and_of_what_they_require(files):
    def package(name, version, requires=""):
        return {
            f"{name}.py": "",
            f"{name}-0.dist-info/METADATA": f"Name: {name}\nVersion: {version}\n{requires}",
            f"{name}-0.dist-info/RECORD": f"{name}.py,,\n",
        }

    requires = "Requires-Dist: under>=1\nRequires-Dist: other; extra == 'more'\n"
    first = files({"main.py": "def f():\n import over"} | package("over", 1, requires) | package("under", 1))
    assert files(package("other", 2)) == first
    assert files(package("under", 2)) != first


def notebook(source, **values):
    namespace = {"__name__": "__main__", **values}
    exec(textwrap.dedent(source), namespace)
    return key(namespace["f"])


@pytest.mark.parametrize(
    "source",
    [
        "def f(): return {}",
        "def f(x={}): return x",
        "def g(): return {}\ndef f(): return [g() for _ in range(2)]",
        "import numpy as np\nW = np.full(2000, {})\ndef f(): return W",
        "def make(x): return lambda: x\nf = make({})",
        "class Base:\n def g(self): return {}\nclass f(Base): pass",
        "from dataclasses import dataclass\n@dataclass\nclass f:\n x: int = {}",
        "import functools\n@functools.cache\ndef g(n): return g(n - 1) if n else {}\ndef f(): return g(1)",
        "from sklearn.svm import SVC\nf = SVC(C={})",
        "import re\nP = re.compile('a{}')\ndef f(): return P",
        "from dataclasses import dataclass\n@dataclass\nclass f:\n x: int | None = {}",
        "def f(): return f.gain\nf.gain = {}",
        "def f(x): return x.unrelated + {}",
        "import functools\nclass Scaled:\n def __init__(self, g, gain):\n"
        "  functools.update_wrapper(self, g).gain = gain\nf = Scaled(lambda: 0, {})",
        "import functools\nclass C:\n @functools.wraps(abs)\n def g(self): pass\nc = C()\nc.x = {}\nf = c.g",
        "from collections import defaultdict\nD = defaultdict(lambda: {})\ndef f(): return D[0]",
        "from typing import NamedTuple\nclass T(NamedTuple):\n def g(self): return {}\nf = T()",
        "def make():\n return lambda: {} or unset\n unset = 0\nf = make()",
    ],
)
def test_a_notebook_s_definition_is_keyed_by_all_that_it_uses(source):
    assert notebook(source.format(1)) == notebook("\n\n" + source.format(1), unrelated=3)
    assert notebook(source.format(1)) != notebook(source.format(2))


def test_functions_that_call_each_other_are_each_keyed_by_both():
    def second_key(number):
        namespace = {"__name__": "__main__"}
        exec(f"def f(): return g() + {number}\ndef g(): return f()", namespace)
        keys = Keys(CodeReader(()))
        keys.of(namespace["f"])
        return keys.of(namespace["g"])

    assert second_key(1) == second_key(1) != second_key(2)


def test_a_script_s_key_covers_the_submodules_that_it_imported(files):
    main = "import pack.inner\nspace = {'__name__': '__main__', 'pack': pack}\nf = eval('lambda: pack.inner.X', space)"
    first = files({"main.py": main, "pack/__init__.py": "", "pack/inner.py": "X = 1"})
    assert files({"pack/inner.py": "X = 2"}) != first


def test_a_copy_of_a_plugin_does_not_share_its_key_since_other_files_lie_beside_it(
    files, tmp_path, monkeypatch
):
    first = files({"main.py": "def f(): return open(__file__ + '.weights')"})
    monkeypatch.syspath_prepend(tmp_path / "copy")
    assert files({"copy/main.py": (tmp_path / "main.py").read_text()}) != first


def test_values_that_look_alike_have_different_keys():
    values = [
        1,
        1.0,
        True,
        "1",
        (1,),
        [1],
        {1},
        np.array([1]),
        np.array([[1]]),
        np.array([1], np.int32),
        None,
    ]
    assert len(set(map(key, values))) == len(values)
