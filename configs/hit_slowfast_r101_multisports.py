# MultiSports with the paper's recipe, for 8 GPUs.
# It needs poses: run `hit prepare` with `--pose rtmpose-s`.
_base_ = ["_base_/paper_recipe.py", "_base_/slowfast_r101.py"]

data_root = "data/multisports"
mirror = True
# To choose thresholds on. With 0 it trains on all videos, as the paper does, and stores none.
holdout = 0.05
sampling = dict(fps=25, clip_len=32, frame_interval=1, stretch=32, short_side=256)
entities = dict(min_person_score=0.8)

model = dict(type="HITDetector", roi_head=dict(type="HITRoIHead", in_channels=2304, num_classes=66))

files = dict(
    ann_file="trainval/multisports_GT.pkl",
    where_to_get="Get it as github.com/open-mmlab/mmaction2/tree/main/tools/data/multisports says.",
)
train_dataloader = dict(dataset=files)
val_dataloader = dict(dataset=files)
test_dataloader = dict(dataset=files)
val_evaluator = test_evaluator = dict(type="HITMetric", protocols=["multisports"])

optim_wrapper = dict(optimizer=dict(lr=4e-4))
auto_scale_lr = dict(enable=False, base_batch_size=16)
train_cfg = dict(type="HITTrainLoop", max_iters=110_000, val_interval=10_000)
param_scheduler = [
    dict(type="LinearLR", by_epoch=False, start_factor=0.25, end=2_000),
    dict(type="MultiStepLR", by_epoch=False, milestones=[70_000, 90_000], gamma=0.1),
]
