_base_ = "../hit_slowfast_r50_jhmdb.py"

model = dict(roi_head=dict(ima=False))
paper_frame_map = 79.80
