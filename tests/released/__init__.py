"""What commit 211b06f released, held in place: keys, scores, stored files, flags, JSON and public names.

`cases.py` uses biasdiff as a program would, through public names and the command line alone. `record.py` ran those
cases on the release, and wrote `expected/` and `stored/`. The tests run them on today's code, which may add to what was
recorded but not change it. Only `test_weights.py` needs torch, and only `test_published.py` the public data sets.
`second.py` does the same for what commit 9fc3c36 stored.
"""
