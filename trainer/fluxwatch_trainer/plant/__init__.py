"""Learning from a plant's own labelled recordings. `tuning.py` is the place to start reading."""
