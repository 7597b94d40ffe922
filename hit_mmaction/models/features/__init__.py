"""From a backbone's maps to a vector for each box: crops, pooling and their cache."""
