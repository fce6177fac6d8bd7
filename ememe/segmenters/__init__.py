"""The first half of the chain: whose speech it is, where it lies, its words, and the spans that get a label.

speakers                        a recording's speakers; `calls` separates a call's sides, by `crosstalk` and `channel`
diarization, voices             speakers told apart in one channel, and the network that gives a voice its vector
detectors                       the two ways of finding speech: `neural` (on `silero`) and `energy`
alignment, transcription        timed words, with a transcript or without; `whisper_model` loads the transcriber
units                           the ways of cutting speech, by name; `live` cuts streams, and `windows` serves episodes
spans, speech                   what all of these hand on: `Recording`, `Spans` and `Speech`
"""
