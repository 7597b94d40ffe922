# The paper's SlowFast-R50, for the Kinetics-700 weights that `hit convert` writes.
_base_ = "slowfast_r50.py"

model = dict(
    backbone=dict(
        type="mmaction.K700SlowFast",
        slow_pathway=dict(fusion_kernel=5, dilations=(1, 1, 1, 2)),
        fast_pathway=dict(dilations=(1, 1, 1, 2)),
    ),
    init_cfg=dict(checkpoint="checkpoints/slowfast_k700_r50.pth"),
    data_preprocessor=dict(mean=[122.7717, 115.9465, 102.9801], std=[57.375, 57.375, 57.375]),
)
