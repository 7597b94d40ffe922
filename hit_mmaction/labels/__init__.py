"""From a labelling tool's files and their videos to a checked, split data set."""
