"""Where a model goes and in what precision, settled before anything is loaded."""

import os
import platform
import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from biasdiff.core import InputError, spell
from biasdiff.models.loading.size import Size
from biasdiff.models.options import Dtype, LoadOptions

_WORKING_BYTES = 0.8e9


@dataclass(frozen=True)
class Placement:
    device: str
    dtype: Dtype
    device_map: str | None = None
    remarks: tuple[str, ...] = ()


def choose_device(wanted: str) -> str:
    """Without a sign of a GPU this does not import torch, so stored runs open quickly."""
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", wanted):
        raise InputError(f'Unknown device "{wanted}". Use auto, cpu, cuda, cuda:N or mps.')
    may_have_gpu = platform.system() == "Darwin" or any(map(shutil.which, ("nvidia-smi", "rocm-smi")))
    may_have_gpu = may_have_gpu or any(Path(f"/dev/{node}").exists() for node in ("nvidiactl", "kfd", "dxg"))
    if wanted == "cpu" or (wanted == "auto" and not may_have_gpu):
        return "cpu"

    import torch

    devices = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    devices += ["mps", "cpu"] if torch.backends.mps.is_available() else ["cpu"]
    if wanted == "auto":
        return devices[0]
    if (device := "cuda:0" if wanted == "cuda" else wanted) in devices:
        return device
    raise InputError(f'torch finds no device "{wanted}" here, only {", ".join(devices)}. Use one of those.')


def free_bytes(device: str, spread: bool = False) -> float:
    """Memory that a model could take on a device, or with `spread` on all GPUs together."""
    if device == "cpu":
        import psutil

        limit = Path("/sys/fs/cgroup/memory.max")  # A container's limit, which psutil does not see.
        text = limit.read_text().strip() if os.access(limit, os.R_OK) else "max"
        return min(psutil.virtual_memory().available, int(text) if text.isdigit() else float("inf"))

    import torch

    if device == "mps":
        return torch.mps.recommended_max_memory()
    if spread:
        return sum(free_bytes(f"cuda:{index}") for index in range(torch.cuda.device_count()))
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + cached


def _needed(size: Size | int, dtype: Dtype, device: str) -> float:
    return (Size(size) if isinstance(size, int) else size).bytes(dtype, device) + _WORKING_BYTES


def _room(placement: Placement, dtype: Dtype) -> float:
    """A device map spills into main memory what the GPUs cannot hold, but bitsandbytes refuses that."""
    free = free_bytes(placement.device, spread=bool(placement.device_map))
    spills = placement.device_map and placement.device.startswith("cuda") and dtype != "4bit"
    return free + free_bytes("cpu") if spills else free


def place(
    name: str, size: Size | int, options: LoadOptions, beside: Callable[[Dtype], float] | None = None
) -> Placement:
    """The placement for the largest model of a job, which all its models then share.

    `size` may be a count of parameters, and `beside` gives the bytes that the job needs beyond those of scoring. Only
    the GPUs' memory counts, since weights in main memory are slow.
    """
    device = choose_device(options.device)
    if options.device_map not in (None, "auto", "balanced", "balanced_low_0", "sequential"):
        raise InputError(f'Unknown device map "{options.device_map}". Use auto, balanced or sequential.')
    if options.dtype != "auto" or device == "cpu":
        return Placement(device, "float32" if options.dtype == "auto" else options.dtype, options.device_map)
    free = free_bytes(device, spread=bool(options.device_map))
    ladder: tuple[Dtype, ...] = ("float32", "bfloat16", "4bit")
    last_resort: Dtype = "bfloat16" if options.device_map else "4bit"
    fitting = (dtype for dtype in ladder if _needed(size, dtype, device) + (beside(dtype) if beside else 0) <= free)
    dtype = next(fitting, last_resort)
    remark = f"{name} is too large for float32 on {device}, so the scores are those of {dtype} weights."
    return Placement(device, dtype, options.device_map, () if dtype == "float32" else (remark,))


def check_fit(name: str, size: Size | int, placement: Placement) -> None:
    """Refuse a model that will not fit, with what would help."""
    free = _room(placement, placement.dtype)
    if (needed := _needed(size, placement.dtype, placement.device)) <= free:
        return
    smaller: tuple[Dtype, ...] = ("bfloat16", "4bit")
    needs = {dtype: _needed(size, dtype, placement.device) for dtype in smaller}
    helps = [f"{spell('dtype', d)} ({need / 1e9:.1f} GB)" for d, need in needs.items() if need <= _room(placement, d)]
    if placement.device.startswith("cuda") and not placement.device_map:
        helps.append(f"{spell('device_map', 'auto')}, to spread it over all GPUs and main memory")
    helps.append("a machine with more memory, or a server's address in place of the model")
    raise InputError(
        f"{name} needs about {needed / 1e9:.1f} GB in {placement.dtype}, and {placement.device} has "
        f"{free / 1e9:.1f} GB free. What would help: {'; '.join(helps)}."
    )
