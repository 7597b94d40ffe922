_base_ = "../hit_slowfast_r50_jhmdb.py"

model = dict(roi_head=dict(fusion=dict(type="PlainFusion", mode="concat")))
paper_frame_map = 78.77
