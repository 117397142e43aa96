"""A wheel, an sdist and a git URL each work in a bare environment, away from the checkout and without a network."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

OFFLINE = """
import sys

def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise RuntimeError(f"reached for the network: {arguments}")

sys.addaudithook(refuse)
from jaxenvs.cli import main
sys.exit(main())
"""


def run(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment["JAX_COMPILATION_CACHE_DIR"] = str(cwd / "cache")
    done = subprocess.run([*map(str, command)], cwd=cwd, env=environment, text=True, capture_output=True, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """The three things to install. The repository lacks the robot files, as a clone does."""
    folder = tmp_path_factory.mktemp("sources")
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT, cwd=folder)
    (wheel,), (sdist,) = folder.glob("*.whl"), folder.glob("*.tar.gz")
    run("tar", "-xf", sdist, cwd=folder)
    clone = folder / sdist.name.removesuffix(".tar.gz")
    shutil.rmtree(clone / "jaxenvs/physics/robots")
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], [*identity, "commit", "--message=all"]):
        run("git", *command, cwd=clone)
    return {"wheel": wheel, "sdist": sdist, "git": f"git+{clone.as_uri()}"}


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """One environment for all three, since the dependencies take most of the time."""
    folder = tmp_path_factory.mktemp("bare")
    run(sys.executable, "-m", "venv", folder, cwd=folder)
    return folder / "bin/python"


@pytest.mark.parametrize("route", ["wheel", "sdist", "git"])
def test_the_main_job_runs(route, sources, python, tmp_path):
    run(python, "-m", "pip", "uninstall", "--yes", "jaxenvs", cwd=tmp_path)
    run(python, "-m", "pip", "install", sources[route], cwd=tmp_path)
    installed = {entry["name"] for entry in json.loads(run(python, "-m", "pip", "list", "--format=json", cwd=tmp_path))}
    assert "mujoco-mjx" in installed and not installed & {"torch", "brax", "gymnasium"}

    package = Path(run(python, "-c", "import jaxenvs; print(jaxenvs.__file__)", cwd=tmp_path)).parent
    assert package.is_relative_to(python.parents[1])
    for name in ("physics/robots/aloha/LICENSE", "physics/robots/xarm/LICENSE", "rollout.json", "configs/train"):
        assert (package / name).exists(), name
    assert list(package.parent.glob("jaxenvs-*.dist-info/licenses/LICENSE"))

    assert "pusht" in run(python.with_name("jaxenvs"), "list", cwd=tmp_path)
    for job in (["aloha_transfer_cube"], ["--config", "xarm_lift", "--video", "film.mp4"]):
        output = run(python, "-c", OFFLINE, "run", *job, "--num-envs", 2, "--json", cwd=tmp_path)
        assert json.loads(output.splitlines()[-1])["success_rate"] == 1
