"""The recogniser: one chain that serves recipes, files, streams and the server.

recognizer, storage     a trained `Recognizer`, which chooses the chain's parts, and its folder
prediction, stream      a whole recording or live audio, to speakers and spans
words, attribution      where the words come from, and to which speaker and result each belongs
pipeline                spans to decisions: features, the `classifier`, any `adaptation`, and one of the `decoders`
episodes, viterbi       the decoders that find where an emotion starts and ends
results, summary        decisions as users get them, and a row for each speaker
classes                 class names across models, and the user's priors
"""
