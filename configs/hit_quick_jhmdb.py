# J-HMDB on a CPU. The backbone is not the paper's.
_base_ = "_base_/quick_recipe.py"

data_root = "data/jhmdb"
mirror = True
split = 1
holdout = 0.0
# One action fills each clip, so every keyframe averages all of it.
sampling = dict(clip_len=80)
# A second box on an actor would be a second, false tube.
entities = dict(min_person_score=0.7, max_person_iou=0.5)

model = dict(
    close_ups=dict(max_count=3, second_look=True),
    # Every frame's actor is labelled, however little of them is in the picture.
    roi_head=dict(num_classes=21, movement_reach=40, edge_aware=False),
)

files = dict(
    type="TubeDataset",
    ann_file="JHMDB-GT.pkl",
    where_to_get="Get it as github.com/open-mmlab/mmaction2/tree/main/tools/data/jhmdb says.",
)
train_dataloader = dict(dataset=files)
val_dataloader = dict(dataset=files)
test_dataloader = dict(dataset=files)
val_evaluator = test_evaluator = dict(type="HITMetric", protocols=["yowo", "act"])
