"""Tasks and splits of data whose labels come from a column or a label file, not from folders."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from concon_rules.datasets.entries import Entry
from concon_rules.datasets.formats.labels import read_rows, rows_by_id
from concon_rules.datasets.formats.listing import Listing
from concon_rules.datasets.sources import Dataset, ListedScenes, Source
from concon_rules.scenes.labels import label_from_text, read_labels
from concon_rules.scenes.tables import TableScene, split_of, task_order
from concon_rules.support.errors import ConconError, some_of, warn
from concon_rules.support.text import counted

ONLY_TASK = "t0"


def listed_dataset(file: Entry, listing: Listing, labels: Path | None, training: bool) -> Dataset:
    scenes = _labelled(listing, labels) if labels and not _holds_answers(labels, listing) else listing.scenes
    is_from_label_file = scenes is not listing.scenes
    if listing.is_flat:
        scenes = _with_targets(scenes, file, listing.header or (), training)
    dataset = _divided(ListedScenes.of(file, listing._replace(scenes=scenes)), scenes, training)
    return replace(dataset, is_from_label_file=is_from_label_file)


def _with_targets(rows: list[TableScene], file: Entry, header: Sequence[str], training: bool) -> list[TableScene]:
    """Real tables have rows without a target. Those that are held out are still predicted."""
    if all(row.label is None for row in rows):
        if not training:
            return rows
        raise ConconError(f"{file} has no labels. Name their column with --target: {some_of(header, most=30)}.")
    kept = [row for row in rows if row.label is not None or split_of(row, str(file)) != "train"]
    if len(kept) < len(rows):
        lacking = some_of([row.name for row in rows if row.label is None])
        warn(f"Left out {counted(len(rows) - len(kept), 'row')} of {file} without a label: {lacking}.")
    # A line of text below a table has one cell. In the target's column, that would be a class.
    sizes = Counter(row.label for row in kept)
    lone = [row for row in kept if training and row.label is not None and sizes[row.label] == 1]
    notes = [row for row in lone if all(cell is None for cell in row.content["objects"][0].values())]
    if notes:
        warn(f"Left out the lines of {file} that hold only {some_of([repr(row.label) for row in notes])}.")
    return [row for row in kept if row not in notes]


def labelled_images(images: Source, labels: Path, training: bool) -> Dataset:
    """One folder of images, and a label file."""
    scenes = _labelled(Listing([TableScene(name) for name in images.ids()]), labels)
    return replace(_divided(images, scenes, training), is_from_label_file=True)


def _holds_answers(labels: Path, listing: Listing) -> bool:
    """Whether a label file is only about the scenes that a table holds out without a label. Those are for scoring."""
    unlabelled = [scene for scene in listing.scenes if scene.label is None]
    if len(unlabelled) in (0, len(listing.scenes)) or not all(scene.split for scene in unlabelled):
        return False
    names = [scene.name for scene in listing.scenes]
    others = set(names) - {scene.name for scene in unlabelled}
    return others.isdisjoint(rows_by_id(labels, names, listing.file_names, listing.image_ids))


def _labelled(listing: Listing, labels: Path) -> list[TableScene]:
    names = list(dict.fromkeys(scene.name for scene in listing.scenes))
    by_name = dict(zip(names, read_rows(labels, names, listing.file_names, listing.image_ids), strict=True))
    return [
        replace(
            scene,
            label=label_from_text(row.label) if row.label else None,
            task=row.task or scene.task,
            split=row.split or scene.split,
        )
        for scene, row in ((scene, by_name[scene.name]) for scene in listing.scenes)
    ]


def _divided(whole: Source, scenes: Sequence[TableScene], training: bool) -> Dataset:
    """Held-out scenes without a label, or without a task where there are several, are the unconfounded ones."""
    where = whole.folder
    by_split: dict[str, list[int]] = {"train": [], "val": [], "test": []}
    for at, scene in enumerate(scenes):
        by_split[split_of(scene, str(where))].append(at)
    if not training and not any(scene.split for scene in scenes):
        by_split = {"train": [], "val": [], "test": by_split["train"]}  # a file given for scoring is all for scoring

    def part(members: list[int], name: str) -> Source:
        given = [scenes[at].label for at in members]
        return whole.take(members, None if None in given else read_labels(given), name)

    def by_task(members: list[int]) -> dict[str, Source]:
        names = task_order([scenes[at].task or ONLY_TASK for at in members])
        return {name: part([at for at in members if (scenes[at].task or ONLY_TASK) == name], name) for name in names}

    if training:
        _require_training([scenes[at] for at in by_split["train"]], where)
    split = next((name for name in ("test", "val") if by_split[name]), None)
    has_tasks = any(scene.task for scene in scenes)
    members = by_split[split] if split else []
    apart = [at for at in members if scenes[at].label is None or (has_tasks and not scenes[at].task)]
    if 0 < sum(scenes[at].label is None for at in apart) < len(apart):
        warn(f"Only some of the {split} scenes of {where} that have no task have a label, so they are not scored.")
    held_out = by_task(sorted(set(members) - set(apart)))
    train = by_task(by_split["train"]) if training else {}
    return Dataset(train, held_out, split if held_out else None, part(apart, "unconfounded") if apart else None)


def _require_training(scenes: list[TableScene], where: Entry) -> None:
    if not scenes:
        raise ConconError(f"{where} has no scene whose split is train. Add some.")
    if unlabelled := [scene.name for scene in scenes if scene.label is None]:
        which = "its scenes" if len(unlabelled) == len(scenes) else f"the scenes {some_of(unlabelled)}"
        raise ConconError(
            f"{where} has no label for {which}. "
            "Put each scene's class under the name label, name its column with --target, "
            "or give --labels FILE.csv with ID and TARGET."
        )
    if len({bool(scene.task) for scene in scenes}) > 1:
        lacking = [scene.name for scene in scenes if not scene.task]
        raise ConconError(f"{where} has tasks, but none for the scenes {some_of(lacking)}. Fill in the column.")
