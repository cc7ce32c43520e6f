"""Valid formats that are not read, so that they can be named as such, and not as damaged."""

from typing import Any

from concon_rules.datasets.entries import Entry
from concon_rules.support.errors import ConconError

_AS_BOXES = "Export it as COCO's object detection, Pascal VOC or YOLO."
_AS_TABLE = "Save it as CSV, xlsx, Parquet or JSON Lines."
_EXTRACT = "Extract it, and give what it holds."
_BY_SUFFIX = {
    suffix: told
    for suffixes, told in {
        (".pkl", ".pickle", ".joblib", ".pt", ".pth"): ("a pickle, whose loading can run any code", _AS_TABLE),
        (".feather", ".arrow"): ("an Arrow file", _AS_TABLE),
        (".npy", ".npz"): ("a NumPy file", _AS_TABLE),
        (".h5", ".hdf5", ".mat"): ("an HDF5 or MATLAB file", _AS_TABLE),
        (".arff",): ("an ARFF file", _AS_TABLE),
        (".db", ".sqlite"): ("a database", _AS_TABLE),
        (".ods", ".numbers"): ("another program's spreadsheet", _AS_TABLE),
        (".tfrecord", ".record"): ("a TFRecord file", _AS_BOXES),
        (".gz", ".tgz", ".bz2", ".xz", ".tar", ".7z", ".rar"): ("an archive other than a zip", _EXTRACT),
    }.items()
    for suffix in suffixes
}
_BY_KEYS = {  # of the JSON, or of its first record
    ("shapes", "imagePath"): "LabelMe's JSON",
    ("items", "categories"): "Datumaro's JSON",
    ("_via_img_metadata",): "VIA's JSON",
    ("regions", "filename"): "VIA's JSON",
    ("data", "annotations"): "Label Studio's JSON",
    ("image", "annotations"): "Create ML's JSON",
    ("segments_info",): "panoptic COCO",
    ("caption", "image_id"): "COCO's captions",
}


def unread(file: Entry, what: str, remedy: str = _AS_BOXES) -> ConconError:
    return ConconError(f"{file} is {what}. That format is not read. {remedy}")


def refuse_unread_suffix(file: Entry) -> None:
    if told := _BY_SUFFIX.get(file.path.suffix.lower()):
        raise unread(file, *told)


def refuse_unread_json(content: Any, file: Entry) -> None:
    def first(given: Any) -> Any:
        return next(iter(given.values() if isinstance(given, dict) else given if isinstance(given, list) else ()), None)

    inner = first(content.get("annotations")) if isinstance(content, dict) else None
    for record in (content, first(content), inner):
        for keys, what in _BY_KEYS.items():
            if isinstance(record, dict) and record.keys() >= set(keys) and not record.keys() & {"scene", "category_id"}:
                raise unread(file, what)
    if isinstance(content, dict) and {"images", "categories"} <= content.keys() and "annotations" not in content:
        raise unread(file, "COCO's list of images, without annotations", "Give a detector's results for them.")
