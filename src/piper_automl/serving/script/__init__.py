"""Writing a model as a Python script that runs where PIPER is not installed.

The script opens with the model's recipe, for a person to read and edit. Below it are the modules of PIPER that fit a
recipe, whole and unchanged, and the loader that imports them under a private name.
"""
