"""The classes of MMAction2's published detectors, whose names its wheel lacks."""

# The 80 of AVA (Gu et al. 2018), from label 1 on.
AVA_ACTIONS = (
    "bend/bow (at the waist)", "crawl", "crouch/kneel", "dance", "fall down", "get up", "jump/leap",
    "lie/sleep", "martial art", "run/jog", "sit", "stand", "swim", "walk", "answer phone",
    "brush teeth", "carry/hold (an object)", "catch (an object)", "chop",
    "climb (e.g., a mountain)", "clink glass", "close (e.g., a door, a box)", "cook", "cut", "dig",
    "dress/put on clothing", "drink", "drive (e.g., a car, a truck)", "eat", "enter", "exit",
    "extract", "fishing", "hit (an object)", "kick (an object)", "lift/pick up",
    "listen (e.g., to music)", "open (e.g., a window, a car door)", "paint", "play board game",
    "play musical instrument", "play with pets", "point to (an object)", "press",
    "pull (an object)", "push (an object)", "put down", "read",
    "ride (e.g., a bike, a car, a horse)", "row boat", "sail boat", "shoot", "shovel", "smoke",
    "stir", "take a photo", "text on/look at a cellphone", "throw", "touch (an object)",
    "turn (e.g., a screwdriver)", "watch (e.g., TV)", "work on a computer", "write",
    "fight/hit (a person)", "give/serve (an object) to (a person)", "grab (a person)", "hand clap",
    "hand shake", "hand wave", "hug (a person)", "kick (a person)", "kiss (a person)",
    "lift (a person)", "listen to (a person)", "play with kids", "push (another person)",
    "sing to (e.g., self, a person, a group)", "take (an object) from (a person)",
    "talk to (e.g., self, a person, a group)", "watch (a person)",
)  # fmt: skip

_SPORTS = {
    "aerobic": (
        "push up", "explosive push up", "explosive support", "leg circle", "helicopter", "support",
        "v support", "horizontal support", "straight jump", "illusion", "bent leg(s) jump",
        "pike jump", "straddle jump", "split jump", "scissors leap", "kick jump", "off axis jump",
        "butterfly jump", "split", "turn", "balance turn",
    ),
    "volleyball": (
        "serve", "block", "first pass", "defend", "protect", "second pass", "adjust", "save",
        "second attack", "spike", "dink", "no offensive attack",
    ),
    "football": (
        "shoot", "long pass", "short pass", "through pass", "cross", "dribble", "trap", "throw",
        "diving", "tackle", "steal", "clearance", "block", "press", "aerial duels",
    ),
    "basketball": (
        "pass", "drive", "dribble", "3-point shot", "2-point shot", "free throw", "block",
        "offensive rebound", "defensive rebound", "pass steal", "dribble steal", "interfere shot",
        "pick-and-roll defensive", "sag", "screen", "pass-inbound", "save", "jump ball",
    ),
}  # fmt: skip
# The 66 of MultiSports (Li et al. 2021), from label 0 on.
MULTISPORTS_ACTIONS = tuple(f"{sport} {name}" for sport in _SPORTS for name in _SPORTS[sport])
