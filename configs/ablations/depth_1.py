_base_ = "../hit_slowfast_r50_jhmdb.py"

model = dict(roi_head=dict(num_layers=1))
paper_frame_map = 79.21
