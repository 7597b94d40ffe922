"""Repairs to MMAction2, MMCV and MMEngine: the only place that patches anything.

Each one turns a crash, a lost file or an unsafe load into what was meant. None changes the result
of a program that already ran.
"""

from functools import cache


@cache
def apply_repairs() -> None:
    """Make the OpenMMLab stack usable. Call it before importing ``mmaction.models``."""
    from hit_mmaction.upstream import checkpoints, cpu_training, imports, numpy2, ops

    imports.explain_missing_opengl()
    ops.provide_mmcv_ops()
    imports.make_mmaction_importable()
    numpy2.restore_names()
    numpy2.repair_tube_iou()
    checkpoints.allow_mmengine_contents()
    checkpoints.ignore_stored_config()
    checkpoints.save_atomically()
    checkpoints.resume_from_newest_file()
    cpu_training.allow_distributed()
    cpu_training.allow_amp()
