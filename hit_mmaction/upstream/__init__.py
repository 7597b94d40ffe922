"""Repairs to MMAction2, MMCV and MMEngine: the only place that patches anything."""
