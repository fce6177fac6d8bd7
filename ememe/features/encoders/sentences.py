"""A sentence encoder of the BERT family on ONNX Runtime. Tests hold it to transformers' own."""

from pathlib import Path

import numpy as np
from safetensors import safe_open
from tokenizers import Tokenizer

from ememe.features.encoders.onnx_network import STATES, OnnxFiles, external_tensors
from ememe.features.encoders.whisper_graph import Graph, Value
from ememe.runtime import Session

LONGEST_PIECE = 128  # tokens; the encoder learned from no more
_EMBEDDINGS = "embeddings"  # the graph's input
_EPSILON = 1e-12


class SentenceEncoder:
    """Gives the mean of the last layer's states over a text's tokens."""

    def __init__(self, weights: Path, tokenizer: Path, layers: int, heads: int) -> None:
        self._tokenizer = Tokenizer.from_file(str(tokenizer))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(LONGEST_PIECE)
        self._weights = safe_open(weights, "np")
        # This table is four fifths of the file, so only the rows that are needed are read.
        self._words = self._weights.get_slice("embeddings.word_embeddings.weight")
        files = _build_bert(self._weights, layers, heads)
        self._session = Session(files.graph, external_tensors(files))

    def encode(self, text: str) -> np.ndarray:
        """Compute one text's vector. It runs alone and unpadded, and a long one in pieces."""
        first = self._tokenizer.encode(text)
        pieces = [piece.ids for piece in (first, *first.overflowing)]
        sums = [self._states(tokens).sum(axis=0) for tokens in pieces]
        return np.sum(sums, axis=0) / sum(map(len, pieces))

    def _states(self, tokens: list[int]) -> np.ndarray:
        embeddings = np.stack([self._words[token] for token in tokens])
        return self._session.run([STATES], {_EMBEDDINGS: embeddings[None]})[0][0]


def _build_bert(weights: safe_open, layers: int, heads: int) -> OnnxFiles:
    """Build the network from the words' embeddings to the last layer's states, both (1, tokens, width)."""
    graph = Graph("float32")

    def parameters(module: str) -> tuple[np.ndarray, np.ndarray]:
        return weights.get_tensor(f"{module}.weight"), weights.get_tensor(f"{module}.bias")

    def linear(module: str, state: Value) -> Value:
        return graph.linear(state, *parameters(module))

    def add_and_norm(module: str, state: Value, addend: Value) -> Value:
        total = graph.op("Add", state, addend)
        return graph.op("LayerNormalization", total, *parameters(f"{module}.LayerNorm"), epsilon=_EPSILON)

    positions = weights.get_tensor("embeddings.position_embeddings.weight")
    first_sentence = weights.get_tensor("embeddings.token_type_embeddings.weight")[0]
    length = graph.op("Shape", _EMBEDDINGS, start=1, end=2)
    state = add_and_norm("embeddings", _EMBEDDINGS, graph.op("Slice", positions + first_sentence, [0], length))
    for number in range(layers):
        layer = f"encoder.layer.{number}"
        query, key, value = (linear(f"{layer}.attention.self.{part}", state) for part in ("query", "key", "value"))
        merged = linear(f"{layer}.attention.output.dense", graph.attention(query, key, value, heads))
        state = add_and_norm(f"{layer}.attention.output", state, merged)
        expanded = graph.op("Gelu", linear(f"{layer}.intermediate.dense", state))
        state = add_and_norm(f"{layer}.output", state, linear(f"{layer}.output.dense", expanded))
    return graph.finish({_EMBEDDINGS: [1, "tokens", len(first_sentence)]}, {STATES: state})
