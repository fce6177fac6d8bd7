"""Programs that run an array of jobs behind Kaldi's `--cmd` interface. They know no speech.

`local` and `slurm` are the programs. Others may import `interface`: the command line, a job's script and its log.
"""
