# The mean over ST-CLIP's four splits (Huang et al.). Only a split's videos and names compete.
_base_ = "jhmdb_phrases.py"

test_cfg = dict(
    class_sets=[
        ["catch", "clap", "pullup", "sit", "throw", "wave"],
        ["climb_stairs", "kick_ball", "pick", "run", "shoot_gun", "stand"],
        ["brush_hair", "jump", "pour", "push", "shoot_ball", "shoot_bow"],
        ["clap", "golf", "sit", "swing_baseball", "walk", "wave"],
    ]
)
