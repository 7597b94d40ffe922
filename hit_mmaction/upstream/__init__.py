"""Repairs to MMAction2, MMCV and MMEngine: the only place that patches anything.

Each one turns a crash, a lost file or an unsafe load into what was meant. None changes the result
of a program that already ran, except that code in a checkpoint or in proposals no longer runs.
"""

from functools import cache


@cache
def make_importable() -> None:
    """The few repairs without which ``mmaction.models`` cannot be imported. They are quick."""
    from hit_mmaction.upstream import imports

    # First, because MMEngine imports OpenCV.
    imports.explain_missing_opengl()
    from hit_mmaction.upstream import ops

    ops.provide_mmcv_ops()
    imports.make_mmaction_importable()


@cache
def apply_repairs() -> None:
    """Make the whole OpenMMLab stack usable, which takes seconds to import."""
    make_importable()
    from hit_mmaction.upstream import (
        checkpoint_contents,
        checkpoints,
        cpu_training,
        numpy2,
        proposals,
    )

    proposals.read_proposals_as_data()
    numpy2.restore_names()
    numpy2.repair_tube_iou()
    checkpoint_contents.allow_mmengine_contents()
    checkpoints.check_downloads()
    checkpoints.explain_failed_loads()
    checkpoints.ignore_stored_config()
    checkpoints.save_atomically()
    checkpoints.remove_old_after_saving()
    checkpoints.resume_from_newest_file()
    cpu_training.allow_distributed()
    cpu_training.allow_amp()
