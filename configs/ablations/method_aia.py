_base_ = "../hit_slowfast_r50_jhmdb.py"

model = dict(
    roi_head=dict(
        streams=["rgb"], units=["person", "object", "memory"], ima=False, movement_reach=0
    )
)
paper_frame_map = 77.25
