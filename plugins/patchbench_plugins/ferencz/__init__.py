"""``--preset ferencz``: the experiments, figures and claims of the hyper-features paper."""
