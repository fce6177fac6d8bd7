"""Programs that run an array of jobs behind Kaldi's `--cmd` interface. They know no speech."""
