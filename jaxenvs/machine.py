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


def cpu_device() -> jax.Device | None:
    """Return JAX's device for this host's CPU, unless the user's choice of platforms leaves it out."""
    return jax.local_devices(backend="cpu")[0] if "cpu" in (jax.config.values["jax_platforms"] or "cpu") else None


def processor() -> str:
    """Return the CPU's name."""
    return _cpuinfo("model name") or platform.processor() or platform.machine()


def features() -> str:
    """Return the CPU's vector instruction sets, which compilers choose their arithmetic by."""
    flags = _cpuinfo("flags|Features").split()
    return " ".join(sorted(flag for flag in flags if flag.startswith(("sse", "avx", "fma", "asimd", "sve"))))


def _cpuinfo(field: str) -> str:
    path = Path("/proc/cpuinfo")
    found = re.search(rf"^(?:{field})\s*: (.*)", path.read_text(), re.MULTILINE) if path.exists() else None
    return found[1] if found else ""


def describe_device() -> str:
    """Return what JAX computes on, in words."""
    device = jax.devices()[0]
    if device.platform == "cpu":
        return f"{processor()}, {usable_cores()} cores"
    return f"{jax.local_device_count()} x {device.device_kind}"
