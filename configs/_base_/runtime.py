# What all of HIT's configs share. The data sets take `data_root`, `split`, `holdout`, `mirror`,
# `sampling` and `entities` from the top level, so one setting reaches training and testing alike.
custom_imports = dict(imports=["hit_mmaction.plugin"])
default_scope = "mmaction"

train_pipeline = [
    dict(type="RandomView", flip_ratio=0.5),
    dict(type="JitterPersons"),
    dict(type="DecodeStretch"),
    dict(type="JitterColours"),
    dict(type="PackStretch"),
]
test_pipeline = [dict(type="DecodeStretch"), dict(type="PackStretch")]
# For a frozen backbone, which decodes only the stretches whose features are not cached yet.
cached_pipeline = [dict(type="PackStretch")]

train_dataloader = dict(sampler=dict(type="InfiniteSampler", shuffle=True))
val_cfg = dict(type="HITValLoop")
test_cfg = dict(type="HITTestLoop")

custom_hooks = [dict(type="HITMemoryHook"), dict(type="HITCheckpointHook")]
default_hooks = dict(
    logger=dict(type="LoggerHook", interval=20, log_metric_by_epoch=False),
    # With two kept, a whole one is always there while the next is written.
    checkpoint=dict(type="CheckpointHook", by_epoch=False, interval=500, max_keep_ckpts=2),
    features=dict(type="HITFeatureHook"),
)
log_processor = dict(by_epoch=False, window_size=20)
env_cfg = dict(
    mp_cfg=dict(mp_start_method="fork", opencv_num_threads=0), dist_cfg=dict(backend="nccl")
)
