# SlowFast-R50 8x8 with MMAction2's Kinetics-400 weights. The last stage keeps stride 16.
model = dict(
    backbone=dict(
        type="mmaction.ResNet3dSlowFast",
        resample_rate=4,
        speed_ratio=4,
        channel_ratio=8,
        slow_pathway=dict(
            type="resnet3d",
            depth=50,
            lateral=True,
            lateral_norm=False,
            fusion_kernel=7,
            conv1_kernel=(1, 7, 7),
            inflate=(0, 0, 1, 1),
            spatial_strides=(1, 2, 2, 1),
            norm_eval=True,
            norm_cfg=dict(type="BN3d", requires_grad=False),
        ),
        fast_pathway=dict(
            type="resnet3d",
            depth=50,
            lateral=False,
            base_channels=8,
            conv1_kernel=(5, 7, 7),
            spatial_strides=(1, 2, 2, 1),
            norm_eval=True,
            norm_cfg=dict(type="BN3d", requires_grad=False),
        ),
    ),
    init_cfg=dict(
        type="Pretrained",
        checkpoint="https://download.openmmlab.com/mmaction/v1.0/recognition/slowfast/"
        "slowfast_r50_8xb8-8x8x1-256e_kinetics400-rgb/"
        "slowfast_r50_8xb8-8x8x1-256e_kinetics400-rgb_20220818-1cb6dfc8.pth",
    ),
    data_preprocessor=dict(mean=[123.675, 116.28, 103.53], std=[58.395, 57.12, 57.375]),
)
