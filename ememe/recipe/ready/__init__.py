"""What the scripts of egs/ready share, which build the ready models from many corpora. Nothing else uses it.

`stages` has their settings and outputs, `pieces` the training speech, `heads` the model that is fitted to it, and
`calibration` what is then set on the corpora that were left out.
"""
