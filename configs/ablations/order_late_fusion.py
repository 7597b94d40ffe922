_base_ = "../hit_slowfast_r50_jhmdb.py"

model = dict(roi_head=dict(late_fusion=True))
paper_frame_map = 82.16
