# `mim list` and `mim search` read this. No trained weights are published.
Collections:
  - Name: HIT
    Paper:
      Title: Holistic Interaction Transformer Network for Action Detection
      URL: https://arxiv.org/abs/2210.12686
Models:
  - Name: hit_quick_jhmdb
    In Collection: HIT
    Config: configs/hit_quick_jhmdb.py
  - Name: hit_whole_frame_jhmdb
    In Collection: HIT
    Config: configs/hit_whole_frame_jhmdb.py
  - Name: hit_slowfast_r50_jhmdb
    In Collection: HIT
    Config: configs/hit_slowfast_r50_jhmdb.py
  - Name: hit_slowfast_r50_ucf24
    In Collection: HIT
    Config: configs/hit_slowfast_r50_ucf24.py
  - Name: hit_slowfast_r101_multisports
    In Collection: HIT
    Config: configs/hit_slowfast_r101_multisports.py
  - Name: hit_slowfast_r101_ava22
    In Collection: HIT
    Config: configs/hit_slowfast_r101_ava22.py
