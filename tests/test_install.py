"""A wheel built from the sdist works away from the checkout."""

import json
import zipfile

from tests.helpers import ROOT, run_python


def test_the_wheel_has_all_that_it_needs(tmp_path):
    run_python("-m", "build", "--no-isolation", "--outdir", tmp_path / "dist", ROOT, cwd=tmp_path)
    (wheel,) = (tmp_path / "dist").glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site := tmp_path / "site")
    package = site / "jaxenvs"
    for name in ("physics/robots/aloha/LICENSE", "physics/robots/xarm/LICENSE", "rollout.json", "configs/train"):
        assert (package / name).exists(), name

    needs = (next(site.glob("*.dist-info")) / "METADATA").read_text().splitlines()
    core = " ".join(line for line in needs if line.startswith("Requires-Dist") and "extra ==" not in line)
    assert "mujoco-mjx" in core and "torch" not in core and "brax" not in core

    away = {"cwd": tmp_path, "PYTHONPATH": str(site), "JAX_COMPILATION_CACHE_DIR": str(tmp_path / "cache")}
    assert run_python("-c", "import jaxenvs; print(jaxenvs.__file__)", **away).startswith(str(package))
    output = run_python("-m", "jaxenvs", "run", "--config", "xarm_lift", "--json", **away)
    assert json.loads(output.splitlines()[-1])["success_rate"] == 1
