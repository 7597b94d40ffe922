"""Changes that make a command quicker, and would be out of place in someone else's program."""

import atexit
import gc
import os
import sys
from types import ModuleType

from hit_mmaction.upstream.imports import explain_missing_opengl

_NEW_OBJECTS_BETWEEN_COLLECTIONS = 50_000
_SPINS = "10000"  # about a tenth of a millisecond


def tune_command(*, runs_a_model: bool) -> None:
    """Call it before torch is imported."""
    # A thread that spins while it waits takes the core that the awaited one needs.
    os.environ.setdefault("GOMP_SPINCOUNT", _SPINS)
    # Large tensors get large pages, of which far fewer have to be faulted in.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    # Importing torch makes a million lasting objects, which each full collection goes through.
    gc.set_threshold(_NEW_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(_skip_last_collection)
    if runs_a_model:
        _skip_training_extras()


def _skip_last_collection() -> None:
    # Triton, which torch imports on Linux for some work, would list its objects as leaks.
    if "triton" not in sys.modules:
        gc.freeze()


def _skip_training_extras() -> None:
    """Import MMEngine's models without sharded training and ``transformers``' optimiser."""
    explain_missing_opengl()
    if "mmengine.model" in sys.modules:
        return
    sharded = ModuleType("mmengine.model.wrappers.fully_sharded_distributed")
    vars(sharded)["MMFullyShardedDataParallel"] = None
    sys.modules[sharded.__name__] = sharded
    # MMEngine does without these if they cannot be imported.
    hidden = [
        name for name in ("transformers", "torch.distributed.optim") if name not in sys.modules
    ]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        import mmengine.model  # noqa: F401
    finally:
        for name in hidden:
            del sys.modules[name]
