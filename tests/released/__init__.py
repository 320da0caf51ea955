"""What users stored, and what the user docs showed them: keys, scores, files, flags, JSON and names.

`cases.py` uses biasdiff as a program would. `record.py` ran those cases on commit 211b06f, and wrote `expected/` and
`stored/`; `second.py` did the same on commit 9fc3c36. The tests run them on today's code, which may add to what was
recorded but not change it. `plug_in.py` is the module that the guide to extending showed at 9fc3c36.
"""
