# The paper's optimiser and augmentation, for the data sets of tubes unless a config says otherwise.
_base_ = "runtime.py"

# The paper's model needs poses, for its pose stream and hands: `hit prepare --pose rtmpose-s`.
needs_poses = True

# A GPU outruns fewer decoding processes.
workers = 8

optim_wrapper = dict(
    type="OptimWrapper",
    constructor="HITOptimWrapperConstructor",
    optimizer=dict(type="SGD", lr=2e-4, momentum=0.9, weight_decay=0.0),
    paramwise_cfg=dict(interaction_lr_mult=10, bias_lr_mult=2),
)

train_dataloader = dict(
    batch_size=2,
    num_workers=workers,
    dataset=dict(type="TubeDataset", boxes=["labelled"], pipeline=_base_.train_pipeline),
)
val_dataloader = dict(
    batch_size=1,
    num_workers=workers,
    dataset=dict(type="TubeDataset", subset="val", pipeline=_base_.test_pipeline),
)
test_dataloader = dict(
    batch_size=1,
    num_workers=workers,
    dataset=dict(type="TubeDataset", subset="test", pipeline=_base_.test_pipeline),
)
