"""From the votes and ratings inside a span to its target: a class, shares of classes, or numbers.

`labeller` gives classes by the `rules`, `votes` counts several raters, `ratings` gives numbers, and `class_map` renames
labels beforehand. `timeline` sums over spans. Others may use any of these.

Prediction imports `rules` and `timeline`, so those two import no pandas.
"""
