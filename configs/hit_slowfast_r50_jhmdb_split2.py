_base_ = "hit_slowfast_r50_jhmdb.py"

split = 2
