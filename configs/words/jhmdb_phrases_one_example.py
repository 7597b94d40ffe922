# The phrases and one example of each class from the training videos: the mean of five draws.
_base_ = "jhmdb_phrases.py"

test_cfg = dict(examples=1, draws=5)
