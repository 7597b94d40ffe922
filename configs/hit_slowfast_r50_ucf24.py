# UCF101-24 with the paper's recipe.
# It needs poses: run `hit prepare` with `--pose rtmpose-s`.
_base_ = ["_base_/paper_recipe.py", "_base_/slowfast_r50.py"]

data_root = "data/ucf101_24"
mirror = True
# To choose thresholds on. With 0 it trains on all videos, as the paper does, and stores none.
holdout = 0.05
sampling = dict(fps=25, clip_len=32, frame_interval=1, stretch=64, short_side=256)

model = dict(type="HITDetector", roi_head=dict(type="HITRoIHead", in_channels=2304, num_classes=24))

files = dict(
    ann_file="UCF101v2-GT.pkl",
    where_to_get="Get it as github.com/open-mmlab/mmaction2/tree/main/tools/data/ucf101_24 says.",
)
train_dataloader = dict(dataset=files)
val_dataloader = dict(dataset=files)
test_dataloader = dict(dataset=files)
val_evaluator = test_evaluator = dict(type="HITMetric", protocols=["yowo", "act"])

# A stretch takes the memory of several clips, so the paper's batch of 8 is four passes of 2.
passes = 4
optim_wrapper = dict(accumulative_counts=passes)
auto_scale_lr = dict(enable=False, base_batch_size=2)
train_cfg = dict(type="HITTrainLoop", max_iters=50_000 * passes, val_interval=5_000 * passes)
param_scheduler = [
    dict(type="LinearLR", by_epoch=False, start_factor=0.25, end=1_000 * passes),
    dict(
        type="MultiStepLR", by_epoch=False, milestones=[25_000 * passes, 35_000 * passes], gamma=0.1
    ),
]
