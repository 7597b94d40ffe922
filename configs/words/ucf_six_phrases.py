# Six classes of UCF101-24 in untrimmed clips, from `hit import` and `hit prepare --no-actors`.
_base_ = "recipe.py"

data_root = "data/ucf_six"
sampling = dict(fps=29.97)

model = dict(roi_head=dict(num_classes=6))
test_dataloader = dict(dataset=dict(type="ImportedDataset"))
test_evaluator = dict(type="HITMetric", protocols=["act", "yowo"])
test_cfg = dict(
    actions=dict(
        Basketball="shooting a basketball",
        BasketballDunk="dunking a basketball",
        Biking="riding a bike",
        Diving="diving into a pool",
        Surfing="surfing",
        WalkingWithDog="walking a dog",
    )
)
