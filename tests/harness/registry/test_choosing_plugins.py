from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from patchbench import UsageError, load_plugin
from patchbench.registry.names import format_name, parse_name
from patchbench_plugins.selectors.cmi import cmi
from patchbench_plugins.similarities.oriented import Oriented


def soft(image, sigma: float = 1.0):
    return image


@dataclass
class SoftEdges:
    sigma: float = 1.0


class Forgetful:
    def __init__(self, sigma=1.0):
        self.width = sigma


def test_names_survive_writing_and_reading():
    rng = np.random.default_rng(0)
    values = [
        1,
        -2.5,
        1e-9,
        True,
        None,
        "rbf",
        "007",
        "none",
        "a,b]",
        "it's",
        "",
        (),
        (1, (2, "x")),
        {0: 1, 1: 5},
    ]
    for _ in range(200):
        parameters = {f"p{k}": values[k] for k in rng.permutation(len(values))[: rng.integers(4)]}
        assert parse_name(format_name("a.B", parameters)) == ("a.B", parameters)


@pytest.mark.parametrize(
    ("kind", "wanted", "label"),
    [
        ("similarity", "dncc[ sigma = 2.0 ]", "dncc[sigma=2]"),
        ("similarity", soft, "soft"),
        ("similarity", lambda image: image, "lambda"),
        ("similarity", np.sqrt, "sqrt"),
        ("similarity", partial(soft, sigma=2), "soft[sigma=2]"),
        ("similarity", SoftEdges, "soft-edges"),
        ("similarity", SoftEdges(sigma=3), "soft-edges[sigma=3]"),
        ("similarity", Oriented(stride=4), "oriented[stride=4]"),
        ("classifier", SVC(C=10), "SVC(C=10)"),
        ("classifier", make_pipeline(StandardScaler(), SVC()), "StandardScaler+SVC"),
        ("classifier", "sklearn.svm.SVC[kernel=poly,C=2]", "sklearn.svm.SVC[C=2,kernel=poly]"),
    ],
)
def test_whatever_is_put_on_an_axis_has_a_label(kind, wanted, label):
    assert load_plugin(kind, wanted).label == label


def test_one_and_one_point_zero_stay_apart_where_they_may_differ():
    forest = "sklearn.ensemble.RandomForestClassifier[max_features={}]"
    for value in (1, 1.0):
        choice = load_plugin("classifier", forest.format(value))
        assert choice.label == forest.format(value)
        assert type(choice.build().max_features) is type(value)


def test_an_estimator_is_copied_without_what_it_has_learned():
    mine = SVC(C=10).fit([[0], [1]], [0, 1])
    copy = load_plugin("classifier", mine).build()()
    assert copy.C == 10 and not hasattr(copy, "support_") and hasattr(mine, "support_")


@pytest.mark.parametrize(
    ("kind", "wanted", "error"),
    [
        ("similarity", "dnc", "Did you mean 'dncc'"),
        ("similarity", "dncc[sigm=2]", "Did you mean 'sigma'"),
        ("similarity", "dncc[sigma=wide]", "sigma='wide'"),
        ("similarity", "dncc[sigma=1,sigma=2]", "twice"),
        ("similarity", "dncc[sigma]", "Cannot read"),
        ("similarity", cmi, "cmi is a selector, not a similarity"),
        ("similarity", 3, "not 3"),
        ("similarity", Forgetful(), "'sigma' has not"),
        ("similarty", "ncc", "Did you mean 'similarity'"),
        ("classifier", "sklearn.svm.SVM", "Cannot import"),
        ("classifier", "sklearn.svm.SVR", "cannot rank"),
        ("classifier", "json.loads", "no class with a fit method"),
    ],
)
def test_what_cannot_serve_is_refused_with_the_cause(kind, wanted, error):
    with pytest.raises(UsageError, match=error):
        load_plugin(kind, wanted)
