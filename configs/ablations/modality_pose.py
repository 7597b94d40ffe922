_base_ = "../hit_slowfast_r50_jhmdb.py"

model = dict(roi_head=dict(streams=["pose"], units=["person", "object", "memory"]))
paper_frame_map = 80.19
