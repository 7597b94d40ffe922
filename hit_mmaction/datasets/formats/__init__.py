"""Files of labels and results, one format a module. None of them needs torch."""
