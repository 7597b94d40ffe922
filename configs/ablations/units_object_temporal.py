_base_ = "../hit_slowfast_r50_jhmdb.py"

model = dict(roi_head=dict(units=["person", "object", "memory"]))
paper_frame_map = 79.62
