"""What a run used: its data, its labels, the knowledge written as code, and its memory."""

from concon_rules.perception.world import CLEVR_WORLD, World
from concon_rules.reporting.tables import Row, Table
from concon_rules.reporting.text.wording import detector_in_words, overlap_in_words, regime
from concon_rules.reporting.views import RunView
from concon_rules.support.text import counted, public_path

_REPLAY_BYTES = 100 * 224 * 224 * 3  # the ConCon paper's replay buffer, as pixels
_PRESET = "CLEVR's palette, camera, two sizes and three shapes, and how metal and shadows look."
_GENERAL = {
    "solid": "Perspective, four common solids, that one may be gray, how metal and shadows look, and colour names.",
    "flat": "Three common flat shapes, and colour names.",
}


def memory_table(run: RunView) -> Table:
    memory = run.metrics.memory
    names = {
        "cutouts": "object cut-outs" if memory.exemplars > run.kept_scenes else "which materials are known",
        "learner": "hypotheses, task totals and any exemplar scenes",
        "records": "settings and records",
    }
    items = {names[item]: size for item, size in memory.items.items()} | {
        "total kept between tasks": memory.bytes,
        "for comparison: a 100-image replay buffer (15 MB)": _REPLAY_BYTES,
        "not counted: network weights": memory.weight_bytes,
    }
    rows: list[Row] = [[item, f"{size:,}"] for item, size in items.items() if size]
    return Table(f"{run.slug}-memory", f"{run.name}: memory", ["Item", "Bytes"], rows)


def provenance_table(run: RunView) -> Table:
    settings, perceiver = run.settings, run.metrics.perceiver
    tasks = zip(run.task_names, run.history, strict=True)
    sizes = ", ".join(f"{name} ({report.positives + report.negatives:,})" for name, report in tasks)
    environments = dict.fromkeys(
        "; ".join(f"{key} {value}" for key, value in task.environment.items()) for task in run.metrics.tasks
    )
    entries = [
        ("Data", _data(run)),
        ("Tasks", f"{sizes}, {regime(run.metrics)}."),
        ("Held out", overlap_in_words(run.metrics)),
        ("Labels", _labels(run)),
        ("Knowledge as code", _knowledge(run)),
        ("Perceiver", perceiver and f"The user's own, {perceiver}. What it was given or trained on is not recorded."),
        ("Detector", settings.detector and detector_in_words(settings)),
        ("Learned from the images", run.world and _learned(run.world)),
        ("Scores", settings.reading.min_score and f"A detector's objects count from {settings.min_score:g} on."),
        ("Corrections", "; ".join(f"the user {made}" for made in run.corrections)),
        ("Settings", f"seed {settings.seed}, buffer size {settings.buffer_size}, effort {settings.effort:g}"),
        *(("Environment", environment) for environment in environments),
        ("Time", f"{run.metrics.seconds:.0f} s to learn and score the tasks"),
    ]
    rows: list[Row] = [[what, used] for what, used in entries if used]
    return Table(f"{run.slug}-provenance", f"{run.name}: what it used", ["What", "Used"], rows, (0, 1))


def _data(run: RunView) -> str:
    path, scenario, seed = run.settings.data, run.settings.scenario, run.settings.data_seed
    data = f'"{public_path(path)}"' if path else "the bundled sample, not the challenge's data"
    if run.settings.recipe is not None:
        data += f", generated with seed {seed} ({'; '.join(run.recipe_in_words.values())})"
    return f"The {scenario} scenario of {data}." if scenario else f"{data}."


def _labels(run: RunView) -> str:
    if run.settings.from_objects:
        told = ["One label a scene, and the objects as the data lists them."]
    elif run.settings.use_scenes:
        told = ["Scene JSON with every object's attributes, which is outside the challenge's rules."]
    else:
        told = [f"One {'binary' if len(run.metrics.classes) == 2 else 'class'} label an image."]
        if run.world:  # which only the CNNs that teach themselves have
            told.append("No attribute labels, boxes, masks or pretrained weights.")
    if run.last_task.unconfounded:
        told.append("The unconfounded examples' answers were read only to score them.")
    if run.settings.score_scenes:
        told.append("Scene JSON was read to score perception.")
    return " ".join(told)


def _knowledge(run: RunView) -> str:
    world = run.world
    is_given_words = run.settings.from_objects or run.settings.detector or run.metrics.perceiver
    has_own_words = is_given_words or (world and world.origin == "learned")
    given = ["The form of rules." if has_own_words else "The attribute vocabulary and the form of rules."]
    if world and world.origin != "learned":
        given.append(_PRESET)
    if world and not world.is_preset:
        given.append(_GENERAL[world.family])
    return " ".join([*given, "Neither the rule nor the confounders."])


def _learned(world: World) -> str:
    networks = "The weights of both networks"
    if world.is_preset:
        return f"{networks}. The world is the preset."
    found = [
        f"{counted(len(values), name.replace('color', 'colour'))} ({', '.join(values)})"
        for name, values in learned_words(world).items()
        if values
    ]
    if world.origin == "learned":
        camera = "" if world.is_flat else f", with a field of view of about {world.field_of_view():.0f}°"
        found.insert(0, f"that the images show {world.view_in_words()}{camera}")
    return "; ".join([networks, *found]) + "."


def learned_words(world: World) -> dict[str, list[str]]:
    """By attribute, the values that came from the images, and not from the preset."""
    given = {} if world.origin == "learned" else CLEVR_WORLD.words
    return {name: [v for v in values if v not in given.get(name, ())] for name, values in world.vocabulary.items()}


def concepts_table(run: RunView) -> Table:
    rows: list[Row] = []
    for attribute, learned in learned_words(run.world).items() if run.world else ():
        given = [value for value in run.vocabulary[attribute] if value not in learned]
        rows.append([attribute, ", ".join(learned) or "-", ", ".join(given) or "-"])
    header = ["Attribute", "Learned from the images", "Given as code"]
    return Table(f"{run.slug}-concepts", f"{run.name}: the concepts of its world", header, rows, (0, 1, 2))
