# J-HMDB on a CPU, with a backbone that leaves the head work to do: SlowFast-R50, inflated from
# ImageNet and frozen, on whole frames. The ablations are measured on it.
_base_ = "hit_quick_jhmdb.py"

# One pass for each clip: 8 frames for the fast pathway, and 2 of them for the slow one.
sampling = dict(short_side=224)
# Mirrored clips would double the backbone's work, so only the joints are mirrored.
mirror = False

pathway = dict(type="resnet3d", depth=50, spatial_strides=(1, 2, 2, 1))
model = dict(
    # The network of _base_/slowfast_r50.py. MMEngine lets only one base have a `model`.
    backbone=dict(
        _delete_=True,
        type="mmaction.ResNet3dSlowFast",
        resample_rate=4,
        speed_ratio=4,
        slow_pathway=dict(
            pathway, lateral=True, fusion_kernel=7, conv1_kernel=(1, 7, 7), inflate=(0, 0, 1, 1)
        ),
        fast_pathway=dict(pathway, lateral=False, base_channels=8, conv1_kernel=(5, 7, 7)),
    ),
    init_cfg=dict(type="Pretrained", checkpoint="timm/resnet50.a1_in1k"),
    close_ups=None,
    roi_head=dict(featmap_stride=16, trail_reach=24, pose_vote=0.5, pose_encoder=dict(mirror=True)),
)
optim_wrapper = dict(paramwise_cfg=dict(pose_encoder_lr_mult=3))
