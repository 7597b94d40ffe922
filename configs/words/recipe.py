# The model that `hit detect --actions` makes, and a test that needs no training. Its "checkpoint"
# is X-CLIP: `mim test mmaction2 CONFIG --checkpoint microsoft/xclip-base-patch32`.
custom_imports = dict(imports=["hit_mmaction.plugin", "hit_mmaction.words.trials"])
_base_ = "../_base_/quick_recipe.py"

model = dict(
    backbone=dict(type="XCLIPEmbedder"),
    # The classifier reads features as they are, and disturbs them itself if it is trained further.
    roi_head=dict(
        in_channels=2304 + 512,
        streams=[],
        movement_reach=40,
        posture=True,
        # The posture cues allow for the frame's edge, and walking goes on right up to it.
        edge_aware=False,
        centred=False,
        feature_dropout=0.0,
    ),
)

test_dataloader = dict(dataset=dict(boxes=["detected"], keypoints=None))
test_cfg = dict(type="HITTrialsLoop")
train_dataloader = train_cfg = optim_wrapper = param_scheduler = None
val_dataloader = val_cfg = None
