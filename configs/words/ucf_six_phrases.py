# Six classes of UCF101-24 in untrimmed clips, from `hit import` and `hit prepare --no-actors`.
_base_ = "recipe.py"

data_root = "data/ucf_six"
sampling = dict(fps=29.97)

# In a crowd, only the most prominent person gets a close-up, which costs under half as much.
model = dict(close_ups=dict(max_crops=1), roi_head=dict(num_classes=6))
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
