"""Runs in Senko's own Python. For each .npy file that standard input names, it prints the turns and the CPU time."""

import json
import sys
import time

import numpy as np
import senko

diarizer = senko.Diarizer(device="cpu", quiet=True)
diarizer.logical_cores = 1  # or its threads would crowd the one core
for line in sys.stdin:
    samples = np.load(line.strip())
    start = time.process_time()
    found = diarizer.diarize_samples(samples) or {"merged_segments": []}
    turns = [(turn["start"], turn["end"], turn["speaker"]) for turn in found["merged_segments"]]
    print(json.dumps([turns, time.process_time() - start]), flush=True)
