_base_ = "../hit_slowfast_r50_jhmdb.py"

model = dict(roi_head=dict(units=["person", "hand"]))
paper_frame_map = 81.44
