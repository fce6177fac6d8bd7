"""The `ememe` command: what is no stage of a recipe. Others use only `main`.

`main` has all arguments, and each command has a module of its name with a function `run`. `batch` and `output` are
for any command's recordings and the files that it writes. The others serve `predict`:

tasks, jobs         what is to be done, and who does it
outcomes            what became of each recording, kept so that a batch can go on
layouts, picture    the files of each format, and `--plot`
"""
