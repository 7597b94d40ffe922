# J-HMDB by its bare class names, such as "brush_hair".
_base_ = "recipe.py"

data_root = "data/jhmdb"
split = 1

model = dict(roi_head=dict(num_classes=21))
test_dataloader = dict(
    dataset=dict(
        type="TubeDataset",
        ann_file="JHMDB-GT.pkl",
        where_to_get="Get it as github.com/open-mmlab/mmaction2/tree/main/tools/data/jhmdb says.",
    )
)
test_evaluator = dict(type="HITMetric", protocols=["yowo"])
