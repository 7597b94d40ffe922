# J-HMDB with a phrase for each class. The table is looked for from the data set's folder.
_base_ = "jhmdb_names.py"

test_cfg = dict(actions="../jhmdb_phrases.csv")
