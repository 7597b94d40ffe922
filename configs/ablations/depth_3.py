_base_ = "../hit_slowfast_r50_jhmdb.py"

model = dict(roi_head=dict(num_layers=3))
paper_frame_map = 81.54
