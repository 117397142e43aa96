"""What hardware this process runs on."""

import os
import platform
import re
from pathlib import Path

import jax


def usable_cores() -> int:
    """Return the number of cores that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def on_nvidia_gpu() -> bool:
    """Return whether JAX computes on an NVIDIA GPU. This starts its backend."""
    return "cuda" in jax.devices()[0].client.platform_version.lower()


def processor() -> str:
    """Return the CPU's name."""
    cpuinfo = Path("/proc/cpuinfo")
    name = re.search(r"^model name\s*: (.*)", cpuinfo.read_text(), re.MULTILINE) if cpuinfo.exists() else None
    return name[1] if name else platform.processor() or platform.machine()


def describe_device() -> str:
    """Return what JAX computes on, in words."""
    device = jax.devices()[0]
    return f"{processor()}, {usable_cores()} cores" if device.platform == "cpu" else device.device_kind
