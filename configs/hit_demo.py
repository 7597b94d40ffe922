# What `hit demo` trains, on the figures that it draws.
_base_ = "_base_/runtime.py"

data_root = "hit_demo/data"
# A video has two stretches, so the memory has to carry one to the other.
sampling = dict(fps=15, clip_len=8, stretch=16, short_side=160)

model = dict(
    type="HITDetector",
    backbone=dict(type="ColourBackbone"),
    frozen=True,
    data_preprocessor=dict(mean=[127.5] * 3, std=[127.5] * 3),
    roi_head=dict(
        type="HITRoIHead",
        in_channels=27,
        num_classes=10,
        featmap_stride=4,
        channels=64,
        dropout=0.1,
        pose_encoder=dict(num_layers=1),
        classifier=dict(hidden_channels=128, dropout=0.0, gamma=0),
        sampler=dict(max_keyframes=2, pose_dropout=0.0),
    ),
)

dataset = dict(type="ImportedDataset", boxes=["detected"], pipeline=_base_.cached_pipeline)
train_dataloader = dict(batch_size=16, dataset=dataset)
val_dataloader = dict(batch_size=8, dataset=dict(dataset, subset="val"))
test_dataloader = dict(batch_size=8, dataset=dict(dataset, subset="test"))
val_evaluator = test_evaluator = dict(type="HITMetric", protocols=["act"])

train_cfg = dict(type="HITTrainLoop", max_iters=300)
optim_wrapper = dict(
    type="OptimWrapper",
    optimizer=dict(type="AdamW", lr=2e-3, fused=True),
    clip_grad=dict(max_norm=1),
)
param_scheduler = [dict(type="CosineAnnealingLR", by_epoch=False)]
