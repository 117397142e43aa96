"""What the commands share: options, start-up and the closing report."""

import argparse
import json
import os
import shutil
import subprocess
import sys
from typing import Any

import jax
import platformdirs

from jaxenvs import machine
from jaxenvs.physics import BACKENDS


def add_backend(parser: argparse.ArgumentParser) -> None:
    """Add `--backend`."""
    parser.add_argument(
        "--backend", choices=BACKENDS, default="auto", help="auto is mjx on an NVIDIA GPU and mujoco elsewhere"
    )


def add_json(parser: argparse.ArgumentParser) -> None:
    """Add `--json`."""
    parser.add_argument("--json", action="store_true", help="end with the results as one line of JSON")


def say(message: str) -> None:
    """Tell the user what is going on, apart from the results on standard output."""
    print(message, file=sys.stderr, flush=True)


def keep_compiled_code() -> None:
    """Turn on JAX's cache between runs, in the user's own folder if they chose one. Warp keeps its own kernels."""
    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", platformdirs.user_cache_dir("jaxenvs"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def start() -> None:
    """Get ready to simulate, and point out a GPU that is going unused."""
    keep_compiled_code()
    if not machine.on_nvidia_gpu() and _has_nvidia_gpu():
        hiding = [name for name in ("JAX_PLATFORMS", "CUDA_VISIBLE_DEVICES") if name in os.environ]
        install = "run pip install 'jaxenvs[cuda]', which needs NVIDIA driver 580 or newer"
        fix = f"unset {' and '.join(hiding)}" if hiding else install
        say(f"This machine has an NVIDIA GPU, but JAX is not using it. To use it, {fix}.")


def _has_nvidia_gpu() -> bool:
    tool = shutil.which("nvidia-smi")
    return tool is not None and subprocess.run([tool, "-L"], capture_output=True).stdout.startswith(b"GPU")


def report(results: dict[str, Any], as_json: bool) -> None:
    """Print the results as a table, and then as JSON if asked."""
    width = max(map(len, results))
    for name, value in results.items():
        if name.endswith("_rate"):
            value = f"{value:.1%}"
        elif isinstance(value, float):
            value = f"{value:,.{0 if abs(value) >= 1000 else 2}f}"
        print(f"{name.replace('_per_second', '/s').replace('_', ' '):{width}}  {value}")
    if as_json:
        print(json.dumps(results))
