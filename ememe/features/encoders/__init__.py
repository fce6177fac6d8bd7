"""Pretrained encoders as features: Whisper, and the wav2vec 2.0 family.

Others use `encoder`, the feature set. It takes its identity from `spec`, and its network from `networks`, which chooses
between `onnx_network` (built by `whisper_graph`) and `torch_networks`. Only tuning reaches for those parts itself.
`sentences` is the encoder of text behind the set `meaning`.
"""
