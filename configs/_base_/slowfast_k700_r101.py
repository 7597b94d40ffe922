# The paper's SlowFast-R101, for the Kinetics-700 weights that `hit convert` writes.
_base_ = "slowfast_k700_r50.py"

model = dict(
    backbone=dict(slow_pathway=dict(depth=101), fast_pathway=dict(depth=101)),
    init_cfg=dict(checkpoint="checkpoints/slowfast_k700_r101.pth"),
)
