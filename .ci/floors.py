"""Print the lowest version that pyproject.toml declares of each package, as pip requirements."""

import platform
import re
import tomllib
from pathlib import Path

# torchvision releases are tied to torch's, which are too large to install twice.
KEPT = {"torch", "torchvision"}
# Not photos: transformers needs newer releases than these, so its tests skip.
EXTRAS = ["dask", "test"] + ["render"] * (platform.machine() == "x86_64")  # bpy has no wheel for Linux on Arm

project = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
for requirement in project["dependencies"] + [r for extra in EXTRAS for r in project["optional-dependencies"][extra]]:
    if re.split(r"\W", requirement)[0] not in KEPT:
        print(requirement.replace(">=", "==", 1))
