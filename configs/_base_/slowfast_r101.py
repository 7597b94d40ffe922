# SlowFast-R101 8x8 with MMAction2's Kinetics-400 weights.
_base_ = "slowfast_r50.py"

model = dict(
    backbone=dict(slow_pathway=dict(depth=101), fast_pathway=dict(depth=101)),
    # The date is that of MMAction2's README. Its metafile gives another.
    init_cfg=dict(
        checkpoint="https://download.openmmlab.com/mmaction/v1.0/recognition/slowfast/"
        "slowfast_r101_8xb8-8x8x1-256e_kinetics400-rgb/"
        "slowfast_r101_8xb8-8x8x1-256e_kinetics400-rgb_20220818-9c0e09bd.pth"
    ),
)
