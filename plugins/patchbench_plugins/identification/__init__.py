"""Visual identification by hyper-features, after Ferencz, Learned-Miller and Malik."""
