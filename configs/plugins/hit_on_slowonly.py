_base_ = (
    "mmaction::detection/slowonly/slowonly_kinetics400-pretrained-r50_8xb16-4x16x1-20e_ava21-rgb.py"
)
custom_imports = dict(imports=["hit_mmaction.plugin"])
head = dict(type="HITRoIHead", in_channels=2048, num_classes=80, _delete_=True)
model = dict(roi_head=dict(head, classifier=dict(softmax_classes=14, no_action=False)))
files = dict(detections="data/ava/detections.json.gz", keypoints="data/ava/keypoints.json.gz")
train_pipeline = [dict(files, type="WithEntities", transforms=_base_.train_pipeline)]
val_pipeline = [dict(files, type="WithEntities", transforms=_base_.val_pipeline)]
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))
val_dataloader = test_dataloader = dict(dataset=dict(pipeline=val_pipeline))
val_cfg, test_cfg = dict(type="HITValLoop"), dict(type="HITTestLoop")
val_evaluator = test_evaluator = dict(type="HITMetric", protocols=["ava"], _delete_=True)
custom_hooks = [dict(type="HITMemoryHook"), dict(type="HITCheckpointHook", save_final=False)]
