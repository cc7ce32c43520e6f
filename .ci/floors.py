"""Print the lowest version that pyproject.toml declares of each package, as pip requirements."""

import platform
import re
import tomllib
from pathlib import Path

# torch is too large to install twice, and the other two would bring it along.
KEPT = {"torch", "torchvision", "timm"}
EXTRAS = ["dask", "photos", "test"] + ["render"] * (platform.machine() == "x86_64")  # bpy has no wheel for Linux on Arm

project = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
for requirement in project["dependencies"] + [r for extra in EXTRAS for r in project["optional-dependencies"][extra]]:
    if re.split(r"\W", requirement)[0] not in KEPT:
        print(requirement.replace(">=", "==", 1))
