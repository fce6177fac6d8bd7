"""The stages of egs/ready, which builds the ready models from many corpora."""
