"""What the scripts of egs/ready share, which build the ready models from many corpora. Nothing else uses it.

`stages` has their settings and outputs, `pieces` the training speech, and `heads` the models that are fitted to it.
"""
