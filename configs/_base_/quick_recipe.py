# HIT without a GPU: a frozen video backbone whose features are computed once, and a narrow head.
_base_ = "runtime.py"

# X-CLIP takes 8 frames, which are spread over each stretch of 40.
sampling = dict(fps=30, clip_len=32, stretch=40, pass_len=8, short_side=240)

model = dict(
    type="HITDetector",
    backbone=dict(type="XCLIP", pretrained="microsoft/xclip-base-patch32"),
    frozen=True,
    close_ups=dict(size=224),
    data_preprocessor=dict(mean=[123.675, 116.28, 103.53], std=[58.395, 57.12, 57.375]),
    roi_head=dict(
        type="HITRoIHead",
        in_channels=2304,
        featmap_stride=32,
        channels=128,
        movement_reach=16,
        edge_aware=True,
        centred=True,
        feature_dropout=0.5,
        classifier=dict(hidden_channels=512, gamma=0),
        sampler=dict(max_keyframes=2),
    ),
)

train_dataloader = dict(
    batch_size=16,
    dataset=dict(
        boxes=["detected"],
        pipeline=[dict(type="RandomView", flip_ratio=0.5), *_base_.cached_pipeline],
    ),
)
val_dataloader = dict(
    batch_size=8, dataset=dict(subset="val", boxes=["detected"], pipeline=_base_.cached_pipeline)
)
test_dataloader = dict(batch_size=8, dataset=dict(subset="test", pipeline=_base_.cached_pipeline))

train_cfg = dict(type="HITTrainLoop", max_iters=350, val_interval=100_000)
optim_wrapper = dict(
    type="OptimWrapper",
    constructor="HITOptimWrapperConstructor",
    optimizer=dict(type="AdamW", lr=1e-3, weight_decay=0.05, fused=True),
    # At the classifier's rate, these parts overfit a few hundred videos.
    paramwise_cfg=dict(interaction_lr_mult=0.1, pose_encoder_lr_mult=0.1),
    clip_grad=dict(max_norm=5),
)
param_scheduler = [
    dict(type="LinearLR", by_epoch=False, start_factor=0.25, end=30),
    dict(type="CosineAnnealingLR", by_epoch=False),
]
