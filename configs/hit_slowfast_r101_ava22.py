# AVA 2.2 with the paper's recipe, for 8 GPUs. It tests on AVA's validation videos.
# It needs poses: run `hit prepare` with `--pose rtmpose-s`.
_base_ = ["_base_/paper_recipe.py", "_base_/slowfast_r101.py"]

data_root = "data/ava"
mirror = True
sampling = dict(fps=30, clip_len=32, frame_interval=2, step=30, stretch=8, short_side=256)
# Everybody in a keyframe is labelled, so there are no bystanders.
entities = dict(min_person_score=0.8, bystanders=False)

model = dict(
    type="HITDetector",
    roi_head=dict(
        type="HITRoIHead",
        in_channels=2304,
        num_classes=80,
        classifier=dict(softmax_classes=14, no_action=False),
    ),
)

files = dict(
    type="AVAStretchDataset",
    where_to_get="Get it as github.com/open-mmlab/mmaction2/tree/main/tools/data/ava says.",
)
train_dataloader = dict(
    dataset=dict(
        files,
        ann_file="annotations/ava_train_v2.2.csv",
        label_file="annotations/ava_action_list_v2.2.pbtxt",
        exclude_file="annotations/ava_train_excluded_timestamps_v2.2.csv",
    )
)
test_dataloader = dict(
    dataset=dict(
        files,
        ann_file="annotations/ava_val_v2.2.csv",
        label_file="annotations/ava_action_list_v2.2_for_activitynet_2019.pbtxt",
        exclude_file="annotations/ava_val_excluded_timestamps_v2.2.csv",
        proposal_file="annotations/ava_dense_proposals_val.FAIR.recall_93.9.pkl",
    )
)
test_evaluator = dict(type="HITMetric", protocols=["ava"])
val_dataloader = val_evaluator = val_cfg = None

optim_wrapper = dict(optimizer=dict(lr=4e-4))
auto_scale_lr = dict(enable=False, base_batch_size=16)
train_cfg = dict(type="HITTrainLoop", max_iters=110_000)
param_scheduler = [
    dict(type="LinearLR", by_epoch=False, start_factor=0.25, end=2_000),
    dict(type="MultiStepLR", by_epoch=False, milestones=[70_000, 90_000], gamma=0.1),
]
