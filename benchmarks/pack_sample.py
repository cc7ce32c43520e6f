"""Pack a generated benchmark as the bundled sample. To make that again, in a clone:

concon-rules generate --rule "a green cylinder AND a cube" --train 100 --test 15 --unconfounded 200 --out runs/sample
python benchmarks/pack_sample.py runs/sample
"""

import argparse
import io
import zipfile
from pathlib import Path

from PIL import Image

from concon_rules.datasets.layouts import SAMPLE

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("generated", type=Path, help="the --out of concon-rules generate")
generated = parser.parse_args().generated

with zipfile.ZipFile(SAMPLE, "w", zipfile.ZIP_DEFLATED) as pack:

    def add(path: Path, content: bytes) -> None:
        pack.writestr(zipfile.ZipInfo(path.relative_to(generated).as_posix()), content, zipfile.ZIP_DEFLATED)

    for image in sorted((generated / "concon").rglob("*.png")):
        jpeg = io.BytesIO()
        Image.open(image).save(jpeg, "JPEG", quality=94, subsampling=0, optimize=True)
        add(image.with_suffix(".jpg"), jpeg.getvalue())
    for answers in sorted((generated / "truth").iterdir()):
        add(answers, answers.read_bytes())
print(f"{SAMPLE.name}: {SAMPLE.stat().st_size / 1e6:.1f} MB")
