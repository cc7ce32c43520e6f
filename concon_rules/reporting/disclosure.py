"""What a run was given as code, and what it learned about its images."""

from concon_rules.perception.clevr import CLEVR_WORLD
from concon_rules.perception.world import World
from concon_rules.reporting.sources import RunView
from concon_rules.support.formatting import counted

_PRESET = "CLEVR's palette, camera, two sizes and three shapes, and how metal and shadows look."
_GENERAL = {
    "solid": "Perspective, four common solids, that one may be gray, how metal and shadows look, and colour names.",
    "flat": "Three common flat shapes, and colour names.",
}


def knowledge_rows(run: RunView) -> list[list[str]]:
    world, perceiver = run.world, run.metrics["perceiver"]
    has_given_words = not (run.settings["from_objects"] or perceiver or (world and world.origin == "learned"))
    given = ["The attribute vocabulary and the form of rules." if has_given_words else "The form of rules."]
    if world:
        given += [_PRESET] * (world.origin != "learned") + [_GENERAL[world.family]] * (not world.is_preset)
    rows = [["Knowledge as code", " ".join([*given, "Neither the rule nor the confounders."])]]
    if perceiver:
        rows.append(["Perceiver", f"The user's own, {perceiver}. What it was given or trained on is not recorded."])
    if world:
        rows.append(["Learned from the images", _learned(world)])
    return rows


def _learned(world: World) -> str:
    networks = "The weights of both networks"
    if world.is_preset:
        return f"{networks}. The world is the preset."
    given = CLEVR_WORLD.words if world.origin == "extended" else {}
    new = {name: [v for v in values if v not in given.get(name, ())] for name, values in world.vocabulary.items()}
    found = [
        f"{counted(len(own), name.replace('color', 'colour'))} ({', '.join(own)})" for name, own in new.items() if own
    ]
    if world.origin == "learned":
        camera = "" if world.is_flat else f", with a field of view of about {world.field_of_view():.0f}°"
        found.insert(0, f"that the images show {world.view_in_words()}{camera}")
    return "; ".join([networks, *found]) + "."
