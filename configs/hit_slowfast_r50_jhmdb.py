# J-HMDB with the paper's recipe.
# It needs poses: run `hit prepare` with `--pose rtmpose-s`.
_base_ = ["_base_/paper_recipe.py", "_base_/slowfast_r50.py"]

data_root = "data/jhmdb"
mirror = True
split = 1
# To choose thresholds on. With 0 it trains on all videos, as the paper does, and stores none.
holdout = 0.05
# With stretch=1 each keyframe has a clip of its own, as in the paper.
sampling = dict(fps=30, clip_len=32, frame_interval=1, stretch=64, short_side=256)

model = dict(type="HITDetector", roi_head=dict(type="HITRoIHead", in_channels=2304, num_classes=21))

files = dict(
    ann_file="JHMDB-GT.pkl",
    where_to_get="Get it as github.com/open-mmlab/mmaction2/tree/main/tools/data/jhmdb says.",
)
train_dataloader = dict(dataset=files)
val_dataloader = dict(dataset=files)
test_dataloader = dict(dataset=files)
val_evaluator = test_evaluator = dict(type="HITMetric", protocols=["yowo", "act"])

# A stretch takes the memory of several clips, so the paper's batch of 8 is four passes of 2.
passes = 4
optim_wrapper = dict(accumulative_counts=passes)
auto_scale_lr = dict(enable=False, base_batch_size=2)
train_cfg = dict(type="HITTrainLoop", max_iters=7_000 * passes, val_interval=1_000 * passes)
param_scheduler = [
    dict(type="LinearLR", by_epoch=False, start_factor=0.25, end=700 * passes),
]
