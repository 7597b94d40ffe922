"""HIT's arithmetic: tensors and masks in, tensors out.

Nothing is padded. The persons of all keyframes in a batch are the rows of one matrix, and masks say
who may attend to what. Shape letters: ``P`` persons, ``R`` keys, ``C`` the width of RoI features,
``D`` the inner width, ``S`` the memory's reach in steps.
"""
