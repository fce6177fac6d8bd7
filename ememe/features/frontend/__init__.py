"""The signal processing of the papers' features, as compiled kernels. Only `features.acoustic` uses it.

`spectra` and `pitch` analyse frames, and `descriptors` makes contours of them. `functionals` and `emovoice` pool those
over a unit. `names` has the names of all columns.
"""
