from math import inf, nan

import pytest

from patchbench import Skip
from patchbench.evaluation import Interval
from patchbench_plugins.claims import Claim, above, below, claims_table, within


@pytest.mark.parametrize(
    ("expected", "low", "high", "verdict"),
    [
        (above(0), 0.01, 0.2, "holds"),
        (above(0), -0.01, 0.2, "undecided"),
        (above(0), -0.2, -0.01, "fails"),
        (above(0), 0, 0, "fails"),
        (above(0), -inf, inf, "undecided"),
        (above(0), nan, nan, "undecided"),
        (below(0.6), 0.3, 0.5, "holds"),
        (below(0.6), 0.7, 0.9, "fails"),
        (within(0.02), -0.01, 0.01, "holds"),
        (within(0.02), -0.03, 0.03, "undecided"),
        (within(0.02), -0.05, -0.03, "fails"),
    ],
)
def test_a_verdict_rests_on_the_whole_interval(expected, low, high, verdict):
    assert expected.verdict(Interval((low + high) / 2, low, high)) == verdict


def test_a_claim_that_cannot_be_measured_is_undecided_and_says_why():
    def absent(subject):
        raise Skip("no such cell")

    claims = [
        Claim("A beats B", "Fig. 1", "A − B", lambda gain: Interval(gain, gain - 0.1, gain + 0.1), above(0)),
        Claim("C beats D", "Fig. 2", "C − D", absent, within(0.02)),
    ]
    assert claims_table("Claims", claims, 0.5).rows == (
        ("A beats B", "Fig. 1", "A − B", "above 0", "0.500 [0.400, 0.600]", "holds"),
        ("C beats D", "Fig. 2", "C − D", "between -0.02 and 0.02", "not measured: no such cell", "undecided"),
    )
