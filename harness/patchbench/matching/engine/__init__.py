"""Pearson's correlation of many templates with many encodings, in compiled code. Start at `correlation`.

    correlation ─┬─ lattices, shapes → tiled → nodes, tiles → joining     fragments on a grid
                 └─ sweep → pieces, room → moments, direct, fourier       any others

Both ways work on `blocks` of interleaved images, through `vectors` and `memory`, and are chosen by their `costs`.
"""
