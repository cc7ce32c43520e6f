"""Data as users really have it."""

import shutil
import struct
import warnings
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pytest
from commands import refuses, succeeds
from PIL import Image

from concon_rules import ConconError, ConconWarning, Run
from concon_rules.datasets import entries
from concon_rules.datasets.entries import open_entry
from concon_rules.datasets.folders import open_images
from concon_rules.datasets.formats.clevr import read_scene_file
from concon_rules.datasets.formats.images import LazyImages, check_images
from concon_rules.datasets.formats.labels import read_labels
from concon_rules.datasets.in_memory import held_images
from concon_rules.datasets.layouts import find_dataset
from concon_rules.perception.world.camera import Pictures


def content(path):
    dataset = find_dataset(path, "strict")
    groups = [*dataset.train.values(), *dataset.held_out.values(), dataset.unconfounded]
    return [(Pictures.of(LazyImages(group.files)).pixels.tobytes(), group.labels) for group in groups], groups[-1].ids()


def zipped(root):
    return Path(shutil.make_archive(root, "zip", root.parent, root.name))


def zip_in_a_folder(root):
    zipped(root)
    shutil.rmtree(root)
    return root.parent


def zip_beside_its_extraction(root):
    return zipped(root).parent


def without_images_level(root):
    for folder in list(root.glob("strict/*/images/t*")):
        folder.rename(folder.parent.parent / folder.name)
    for folder in root.glob("strict/*/images"):
        folder.rmdir()
    return root


def zenodo(root):
    (root / "strict").rename(root / "case_strict_main")
    (root / "unconfounded/test").mkdir(parents=True)
    (root / "unconf/test").rename(root / "unconfounded/test/images")
    (root / "unconf").rmdir()
    return root


def littered(root):
    for folder in [root, *(path for path in root.rglob("*") if path.is_dir())]:
        for name in (
            ".DS_Store",
            "._image_7.png",
            "Thumbs.db",
            "desktop.ini",
            "__MACOSX/x.png",
            ".ipynb_checkpoints/y.png",
        ):
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_bytes(b"junk")
    return root


def upper_case_rgba(root):
    for path in list(root.rglob("*.png")):
        Image.open(path).convert("RGBA").save(path.with_suffix(".PNG"))
        path.unlink()
    return root


def renumbered(root):
    for old, new in (("t2", "t10"), ("t1", "t2")):
        for folder in list(root.glob(f"strict/*/images/{old}")):
            folder.rename(folder.with_name(new))
    return root


def linked(root):
    elsewhere = (root / "strict/train").rename(root.with_name("elsewhere"))
    (root / "strict/train").symlink_to(elsewhere)
    return root


def unconf_beside_train(root):
    (root / "unconf").rename(root / "strict/unconf")
    return root


@pytest.fixture(scope="module")
def clean(few_images):
    with warnings.catch_warnings(action="error", category=ConconWarning):
        return content(few_images)


@pytest.mark.filterwarnings("error::concon_rules.ConconWarning")
@pytest.mark.parametrize(
    "variant",
    [
        zipped,
        zip_in_a_folder,
        zip_beside_its_extraction,
        without_images_level,
        zenodo,
        littered,
        pytest.param(lambda root: zipped(littered(root)), id="littered_zip"),
        upper_case_rgba,
        renumbered,
        linked,
        unconf_beside_train,
        pytest.param(lambda root: unconf_beside_train(root) / "strict", id="unconf_beside_train_in_the_given_folder"),
        pytest.param(lambda root: zipped(unconf_beside_train(root)), id="unconf_beside_train_in_a_zip"),
        pytest.param(lambda root: root.parent, id="extra_top_folder"),
        pytest.param(lambda root: root / "strict", id="scenario_folder"),
        pytest.param(lambda root: root.rename(root.with_name("données [v2] (1)")), id="odd_name"),
    ],
)
def test_a_variant_reads_the_same_as_a_clean_folder(variant, clean, own_images):
    assert content(variant(own_images)) == clean


def test_the_current_folder_can_be_the_scenarios_own(clean, few_images, monkeypatch):
    monkeypatch.chdir(few_images / "strict")
    assert content(Path()) == clean
    with pytest.raises(ConconError, match="no disjoint data"):
        find_dataset(Path(), "disjoint")


def png(width, height, depth, rows):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = struct.pack(">IIBBBBB", width, height, depth, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def test_palette_16_bit_and_jpeg_files_give_the_same_pixels(few_images, tmp_path):
    palette = Image.open(few_images / "unconf/test/t0/image_1.png").quantize()
    pixels = np.asarray(palette.convert("RGB"))
    palette.save(tmp_path / "1.png")
    (tmp_path / "2.png").write_bytes(
        png(224, 224, 16, b"".join(b"\0" + (row.astype("u2") * 257).astype(">u2").tobytes() for row in pixels))
    )
    Image.fromarray(pixels).save(tmp_path / "3.jpg", quality=98, subsampling=0)
    Image.fromarray(pixels[..., 0].astype(np.uint16) * 257).save(tmp_path / "4.png")
    loaded = Pictures.of(LazyImages(open_images(tmp_path).files)).pixels
    assert (loaded[:2] == pixels).all()
    assert np.abs(loaded[2].astype(int) - pixels).mean() < 1
    assert (loaded[3, ..., 0] == pixels[..., 0]).all()


def cut_off(path):
    path.write_bytes(path.read_bytes()[:300])


@pytest.mark.parametrize(
    ("where", "damage", "cause"),
    [
        ("strict/train/images/t2/1/image_3.png", cut_off, "cut off"),
        ("unconf/test/t0/image_3.png", lambda path: path.write_bytes(b""), "no image"),
        ("strict/test/images/t1/0", shutil.rmtree, "no folder 0/"),
        ("strict/train/images/t1/0", lambda path: [file.unlink() for file in path.iterdir()], "has no images"),
        ("unconf/test/t0/image_3.jpg", lambda path: shutil.copy(path.with_suffix(".png"), path), "share an ID"),
        ("unconf/test/t0/image_3.png", lambda path: path.write_bytes(png(9000, 9000, 8, b"")), "limit"),
        ("unconf/test/t0/image_3.png", lambda path: path.write_bytes(png(90000, 90000, 8, b"")), "limit"),
        ("unconf/test/t0/image_13.png", lambda path: path.symlink_to("nowhere"), "Cannot read"),
    ],
)
def test_damage_is_named_before_any_training(where, damage, cause, own_images, tmp_path):
    damage(own_images / where)
    message = refuses("fit", "--scenario", "strict", "--data", own_images, "--out", tmp_path / "run")
    assert cause in message
    assert where.removesuffix("/0") in message
    assert not (tmp_path / "run").exists()


def test_each_download_keeps_its_own_unconfounded_images(clean, own_images):
    shutil.copytree(own_images / "strict/test", own_images / "unconfounded/test")
    shutil.copytree(own_images / "strict", own_images / "case_strict_main")
    with pytest.raises(ConconError, match="several data sets"):
        find_dataset(own_images, "strict")
    assert content(own_images / "strict") == clean


def test_a_path_may_lead_into_a_zip(clean, few_images, tmp_path):
    archive = Path(shutil.make_archive(tmp_path / "concon", "zip", few_images))
    assert content(archive / "strict") == clean
    (image,) = open_images(archive / "unconf/test/t0/image_1.png").files
    assert image.read() == (few_images / "unconf/test/t0/image_1.png").read_bytes()
    with pytest.raises(ConconError, match="unconf has no val"):
        open_images(archive / "unconf/val/t0")


def test_a_broken_zip_is_an_error_only_when_nothing_else_is_there(clean, own_images):
    (own_images.parent / "other.zip").write_bytes(b"PK")
    with pytest.warns(ConconWarning, match=r"other\.zip"):
        assert content(own_images.parent) == clean
    shutil.rmtree(own_images)
    with pytest.raises(ConconError, match="not a whole zip"):
        find_dataset(own_images.parent, "strict")


def test_evaluate_needs_no_training_images(fitted, own_images):
    for path in own_images.glob("strict/train/images/*/*/*"):
        path.unlink()
    assert "t2" in succeeds("evaluate", fitted.path, "--data", own_images)


def test_a_lost_training_task_is_noticed(own_images, tmp_path):
    shutil.rmtree(own_images / "strict/train/images/t1")
    assert "half extracted" in refuses("fit", "--scenario", "strict", "--data", own_images, "--out", tmp_path / "run")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--scenario", "strikt"], "Did you mean 'strict'"),
        (["--scenario", "disjoint"], "has no disjoint data"),
        (["--data", "absent"], "absent does not exist"),
        (["--device", "tpu"], "not available"),
        (["--buffer-size", "-1"], "buffer size"),
        (["--seed", "-1"], "seed"),
        (["--effort", "nan"], "effort"),
    ],
)
def test_a_bad_option_gets_one_message(options, cause, few_images, tmp_path):
    assert cause in refuses("fit", "--scenario", "strict", "--data", few_images, "--out", tmp_path / "run", *options)


def test_an_earlier_csv_survives_a_bad_image(fitted, own_images, tmp_path):
    cut_off(own_images / "unconf/test/t0/image_5.png")
    (tmp_path / "labels.csv").write_text("ID,TARGET\nearlier,1\n")
    assert "image_5.png" in refuses("predict", fitted.path, own_images / "unconf", "--out", tmp_path / "labels.csv")
    assert (tmp_path / "labels.csv").read_text() == "ID,TARGET\nearlier,1\n"


def test_a_cut_off_jpeg_is_found_by_the_check(few_images, tmp_path):
    Image.open(few_images / "unconf/test/t0/image_1.png").save(tmp_path / "a.jpg")
    (tmp_path / "a.jpg").write_bytes((tmp_path / "a.jpg").read_bytes()[:-400])
    with pytest.raises(ConconError, match=r"a\.jpg"):
        check_images(open_images(tmp_path).files)


def test_gaps_and_stray_files_get_warnings(fitted, own_images):
    (own_images / "unconf/test/t0/image_4.png").rename(own_images / "unconf/test/t0/image_4.gif")
    with pytest.warns(ConconWarning) as warned:
        Run.open(fitted.path).predict(own_images / "unconf")
    assert "image_4.gif" in str(warned[0].message)
    assert "gaps: 4 missing" in str(warned[1].message)


def test_labelled_unconfounded_images_may_repeat_names_across_classes(few_images):
    assert open_images(few_images / "strict/test/images/t0").ids()[:2] == ["0/image_0", "1/image_0"]


def test_bad_zips_are_refused(own_images, tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "slip.zip", "w") as archive:
        archive.writestr("../outside.png", "x")
    with pytest.raises(ConconError, match="points outside"):
        open_entry(tmp_path / "slip.zip")
    whole = zipped(own_images)
    (tmp_path / "half.zip").write_bytes(whole.read_bytes()[:5000])
    with pytest.raises(ConconError, match="not a whole zip"):
        open_entry(tmp_path / "half.zip")
    for limit in ("MAX_ZIP_BYTES", "MAX_ZIP_ENTRIES", "MAX_FILE_BYTES"):
        with monkeypatch.context() as patch, pytest.raises(ConconError, match="limit"):
            patch.setattr(entries, limit, 100)
            open_entry(whole)


@pytest.mark.parametrize(
    "text",
    [
        "ID,TARGET\na,1\nb,0\n",
        "\ufeffID;TARGET\r\nb;0\r\n;\r\na;1\r\n",
        'sep=,\nMy labels\n\n"id", "target",note\n"a", TRUE,x\nb.png,0.0',
        "TARGET\tID\r1E+00\ta\r0\tb\r",
    ],
)
def test_a_label_file_reads_the_same_however_it_was_saved(text, tmp_path):
    (tmp_path / "labels.csv").write_bytes(text.encode())
    assert read_labels(tmp_path / "labels.csv", ["a", "b"]) == [1, 0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,1", "no header"),
        ("ID,TARGET\na,yes?", "line 2"),
        ("ID,TARGET\na,1\na,0", "twice"),
        ("ID,TARGET\n", "no row for a"),
    ],
)
def test_a_bad_label_file_is_refused(text, cause, tmp_path):
    (tmp_path / "labels.csv").write_text(text)
    with pytest.raises(ConconError, match=cause):
        read_labels(tmp_path / "labels.csv", ["a"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_scene_json_saved_on_windows(encoding, tmp_path):
    text = '{"objects": [\r\n{"Shape": "Cube", "colour": "grey", "size": "small", "material": "matte"}]}'
    (tmp_path / "a.json").write_bytes(text.encode(encoding))
    expected = [{"shape": "cube", "color": "gray", "size": "small", "material": "rubber"}]
    assert read_scene_file(open_entry(tmp_path / "a.json")) == expected


@pytest.mark.parametrize(
    ("kind", "white"), [("f4", 1), ("f4", 255), ("i4", 255), ("i4", 2**16 - 1), ("i4", 2**31 - 1), ("u2", 4095)]
)
def test_float_and_32_bit_files_give_the_pixels_that_they_do_in_memory(kind, white, tmp_path):
    gray = np.arange(256).reshape(16, 16)
    values = (gray * white / 255).astype(kind)
    Image.fromarray(values).save(tmp_path / "a.tif")
    for files in (open_images(tmp_path).files, held_images([values]).files):
        assert (np.asarray(LazyImages(files)[0])[..., 0] == gray).all()


def test_a_standardised_file_is_refused_by_the_check(tmp_path):
    Image.fromarray(np.linspace(-2, 2, 64, dtype="f4").reshape(8, 8)).save(tmp_path / "a.tif")
    with pytest.raises(ConconError, match=r"a\.tif has values from -2 to 2"):
        check_images(open_images(tmp_path).files)
