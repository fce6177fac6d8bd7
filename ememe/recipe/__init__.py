"""What the numbered scripts of `local/` and `steps/` share. Only they and `ready` import it.

arguments, config    the command line, and the settings
experiments, plan    which experiments a run has, and every output that they need
outputs              folders that are stamped with what made them, so that only what has changed is made again
step, jobs           how a script starts, and how it spreads its tasks over the jobs of one of the `launchers`
start                the model that a run builds on
preparing            stage 1: reading the corpus
word_finding         stage 2: aligning or transcribing its words
shards, store        stage 3: writing features, and reading them back
summaries            the results and the report in exp/, among the user's own files
tasks                what stages 4, 5 and 7 ask of their jobs
training, finetuning, decoding, scoring, importance
                     the work of stages 4 to 7. These import pandas, so a script imports them only when it has work
"""
