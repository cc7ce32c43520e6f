"""Tasks and splits of data whose labels come from a column or a label file, not from folders."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from concon_rules.datasets.entries import Entry
from concon_rules.datasets.formats.labels import matched_rows, require_rows
from concon_rules.datasets.formats.listing import Listing, Reading
from concon_rules.datasets.sources import Dataset, Files, ListedScenes, Source
from concon_rules.scenes.labels import label_in_cell, read_labels, spelled_alike
from concon_rules.scenes.scores import SCORED_BY
from concon_rules.scenes.splits import SPLITS, task_order
from concon_rules.scenes.tables import TableScene, split_of
from concon_rules.scenes.vocabulary import as_text
from concon_rules.support.containers import grouped
from concon_rules.support.errors import ConconError, some_of, warn
from concon_rules.support.text import as_unicode, counted

ONLY_TASK = "t0"


def listed_dataset(file: Entry, listing: Listing, labels: Path | None, training: bool, reading: Reading) -> Dataset:
    is_from_label_file = bool(labels and not _holds_answers(labels, listing))
    scenes = _labelled(listing, labels, training) if labels and is_from_label_file else listing.scenes
    if training and all(scene.label is None for scene in scenes):
        raise _no_labels(file, listing)
    key = scenes[0].content.get(SCORED_BY)
    if training and key and listing.header and not reading.min_score and key not in reading.vocabulary:
        warn(f"The column {key} of {file} is read as each object's probability. If it is an attribute, rename it.")
    if training and listing.is_flat:
        scenes = _without_notes(scenes, file)
    dataset = _divided(ListedScenes.of(file, listing._replace(scenes=scenes)), scenes, training)
    return replace(dataset, is_from_label_file=is_from_label_file, categories=listing.categories)


def labelled_images(folder: Entry, by_split: Mapping[str | None, Files], labels: Path, training: bool) -> Dataset:
    """Images that are not sorted by class, and a label file."""
    files = [(split, file) for split, images in by_split.items() for file in images.files]
    names = [name for images in by_split.values() for name in images.ids()]
    scenes = [
        TableScene(name, split=split, file_name=as_unicode(file.last_names(3)))
        for name, (split, file) in zip(names, files, strict=True)
    ]
    whole = Files.of(folder, [file for _, file in files])
    return replace(_divided(whole, _labelled(Listing(scenes), labels, training), training), is_from_label_file=True)


def _no_labels(file: Entry, listing: Listing) -> ConconError:
    if listing.is_flat:
        names = some_of(listing.header or (), most=30)
        return ConconError(f"{file} has no labels. Name their column with --target: {names}.")
    own = "Put each scene's class under the name label, name its column with --target, or give"
    return ConconError(
        f"{file} has no label for its scenes. {'Give' if listing.are_annotations else own} --labels FILE.csv "
        f"with {'file_name' if listing.are_annotations else 'ID'} and TARGET."
    )


def _without_notes(rows: list[TableScene], file: Entry) -> list[TableScene]:
    """A line of text below a table has one cell. In the target's column, that would be a class."""
    sizes = Counter(row.label for row in rows)
    lone = [row for row in rows if row.label is not None and sizes[row.label] == 1]
    notes = {row.label for row in lone if all(cell is None for cell in row.content["objects"][0].values())}
    if notes:
        warn(f"Left out the lines of {file} that hold only {some_of(sorted(map(repr, notes)))}.")
    return [row for row in rows if row.label not in notes]


def _holds_answers(labels: Path, listing: Listing) -> bool:
    """Whether a label file is only about the scenes that a table holds out without a label. Those are for scoring."""
    unlabelled = [scene for scene in listing.scenes if scene.label is None]
    if len(unlabelled) in (0, len(listing.scenes)) or not all(scene.split for scene in unlabelled):
        return False
    names = {scene.name for scene in unlabelled}
    others = dict.fromkeys(scene.name for scene in listing.scenes if scene.name not in names)
    return not any(matched_rows(labels, list(map(TableScene, others))).rows)


def _labelled(listing: Listing, labels: Path, training: bool) -> list[TableScene]:
    """Only the scenes that are to be learned, or scored without a split, must have a row."""
    scenes, has_splits = listing.scenes, any(scene.split for scene in listing.scenes)
    matched = matched_rows(labels, scenes, "train" if training else None)
    if listing.omits_empty and any(matched.rows) and matched.column in ("image_id", "id"):
        scenes = scenes + [TableScene(row.key, content=scenes[0].content | {"objects": []}) for row in matched.others]
        matched = matched._replace(rows=[*matched.rows, *matched.others], others=[])
    if listing.is_flat:
        _refuse_other_key(scenes, labels)
    is_needed = training or not has_splits
    needed = [at for at, scene in enumerate(scenes) if is_needed and split_of(scene, str(labels)) == "train"]
    require_rows(labels, matched, scenes, needed)
    return [
        replace(scene, label=label_in_cell(row.label), task=row.task or scene.task, split=row.split or scene.split)
        if row
        else scene
        for scene, row in zip(scenes, matched.rows, strict=True)
    ]


def _refuse_other_key(rows: Sequence[TableScene], labels: Path) -> None:
    """A table without IDs goes by its rows' numbers. One of its columns may have those too, in another order."""
    numbers = [str(at) for at in range(1, len(rows) + 1)]
    for name in rows[0].content["objects"][0] if [row.name for row in rows] == numbers else ():
        own = [as_text(row.content["objects"][0][name]) for row in rows]
        if own != numbers and set(own) == set(numbers):
            raise ConconError(
                f"The IDs in {labels} may be the rows' numbers, or the column {name}. Name the table's IDs id."
            )


def _divided(whole: Source, scenes: Sequence[TableScene], training: bool) -> Dataset:
    """Held-out scenes without a label, or without a task where there are several, are the unconfounded ones.

    They are those of test, or else of val. The other held-out scenes are scored: again those of test, or else of val.
    """
    where, has_tasks = whole.folder, any(scene.task for scene in scenes)
    labelled = [at for at, scene in enumerate(scenes) if scene.label is not None]
    labels = dict(zip(labelled, spelled_alike(read_labels([scenes[at].label for at in labelled])), strict=True))
    by_split: dict[str, list[int]] = {split: [] for split in SPLITS}
    for at, scene in enumerate(scenes):
        by_split[split_of(scene, str(where))].append(at)
    if not training and not any(scene.split for scene in scenes):
        by_split = {"train": [], "val": [], "test": by_split["train"]}  # a file given for scoring is all for scoring

    def part(members: list[int], name: str) -> Source:
        is_labelled = all(at in labels for at in members)
        return whole.take(members, [labels[at] for at in members] if is_labelled else None, name)

    def by_task(members: list[int]) -> dict[str, Source]:
        groups = {scenes[own[0]].task or ONLY_TASK: own for own in grouped(members, lambda at: scenes[at].task)}
        return {name: part(groups[name], name) for name in task_order(groups)}

    def is_scored(at: int) -> bool:
        return at in labels and (bool(scenes[at].task) or not has_tasks)

    scored = {split: list(filter(is_scored, by_split[split])) for split in ("test", "val")}
    split = next((split for split, members in scored.items() if members), None)
    last = "test" if by_split["test"] else "val"
    apart = [at for at in by_split[last] if not is_scored(at)]
    if 0 < sum(at in labels for at in apart) < len(apart):
        warn(f"Only some of the {last} scenes of {where} that have no task have a label, so they are not scored.")
    train = [at for at in by_split["train"] if at in labels] if training else []
    left_out = [at for at in by_split["train"] if training and at not in labels]
    left_out += [at for at in by_split["val"] if split == "val" != last and not is_scored(at)]
    left_out += [at for at in apart if at not in labels and not training and split == last]
    if left_out:
        noun, names = "row" if whole.is_flat else "scene", some_of([scenes[at].name for at in left_out])
        warn(f"Left out {counted(len(left_out), noun)} of {where} without a label: {names}.")
    if training:
        _require_training([scenes[at] for at in train], where)
    return Dataset(
        by_task(train),
        by_task(scored[split]) if split else {},
        split,
        part(apart, "unconfounded") if apart else None,
        is_val_unused=bool(by_split["val"]) and "val" not in (split, last),
        unused_val=lambda: by_task([at for at in by_split["val"] if at in labels and "val" not in (split, last)]),
    )


def _require_training(scenes: list[TableScene], where: Entry) -> None:
    if not scenes:
        raise ConconError(f"{where} has no labelled scene whose split is train. Add some.")
    if len({bool(scene.task) for scene in scenes}) > 1:
        lacking = [scene.name for scene in scenes if not scene.task]
        raise ConconError(f"{where} has tasks, but none for the scenes {some_of(lacking)}. Fill in the column.")
