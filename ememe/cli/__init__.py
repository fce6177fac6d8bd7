"""The `ememe` command: what is no stage of a recipe. Others use only `main`.

`main` has all arguments, and each command has a module of its name with a function `run`. `batch` goes through a
command's recordings, `output` guards the files that it writes, and `picture` draws `predict --plot`.
"""
