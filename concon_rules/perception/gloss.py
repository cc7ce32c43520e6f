"""Tell metal from rubber without labels.

Lit from above, rubber is about as bright on top as anywhere, while metal's upper edges mirror the black sky. The clear
cases on either side train a discriminant on this task's own grain and lighting, which then judges the rest.
"""

import numpy as np
import torch
from scipy import ndimage
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from concon_rules.perception.labels import COLOR, SHAPE, UNKNOWN
from concon_rules.perception.palette import ALBEDOS, LINEAR
from concon_rules.perception.sprites import PIXELS_A_RADIUS, SPRITE_SIDE, Sprites
from concon_rules.scenes.clevr import COLORS, MATERIALS, SHAPES

RUBBER, METAL = MATERIALS.index("rubber"), MATERIALS.index("metal")
_SURELY_RUBBER, _SURELY_METAL = 0.12, 0.28  # how much darker the top is, in log brightness
_GLINTING = -2.8  # a texture well above what shading or grain gives
_LEAST_SHARE, _FEWEST = 0.05, 5  # below this, clear cases are outliers and the task has one material
_CONFIDENCE = 0.999  # a linear discriminant is overconfident
_ROUNDS = 4


def judge_materials(sprites: Sprites) -> torch.Tensor:
    """RUBBER, METAL or UNKNOWN for each outlined sprite."""
    cues = _cues(sprites)
    rubbery = (cues[:, 0] < _SURELY_RUBBER) & (cues[:, 1] < _GLINTING)
    clear = np.select([rubbery, (cues[:, 0] > _SURELY_METAL) | (cues[:, 1] >= _GLINTING)], [RUBBER, METAL], UNKNOWN)
    counts = np.array([(clear == material).sum() for material in (RUBBER, METAL)])
    if counts.min() < max(_FEWEST, _LEAST_SHARE * len(clear)):
        only = (RUBBER, METAL)[counts.argmax()]
        return torch.from_numpy(np.where(clear == RUBBER + METAL - only, UNKNOWN, only))

    colour, shape = sprites.attributes[:, [COLOR, SHAPE]].T.numpy()
    # Colour and shape shift the cues. The cues' signs are physics, so neither can stand in for the material.
    context = np.column_stack([np.eye(len(COLORS))[colour], np.eye(len(SHAPES))[shape]])
    rubber, metal = (np.median(cues[clear == material, :2], axis=0) for material in (RUBBER, METAL))
    judged = (((cues[:, :2] - rubber) / np.maximum(metal - rubber, 0.1)).mean(axis=1) > 0.5).astype(int)
    for _ in range(_ROUNDS):
        if np.bincount(judged, minlength=2).min() < 2:
            return torch.from_numpy(clear)
        effects = np.linalg.lstsq(np.column_stack([judged, context]), cues, rcond=None)[0]
        adjusted = cues - context @ effects[1:]
        beliefs = LinearDiscriminantAnalysis(priors=[0.5, 0.5]).fit(adjusted, judged).predict_proba(adjusted)
        judged = beliefs.argmax(axis=1)
    doubtful = (beliefs.max(axis=1) < _CONFIDENCE) | (clear == RUBBER + METAL - judged)
    return torch.from_numpy(np.where(doubtful, UNKNOWN, judged))


def _cues(sprites: Sprites) -> np.ndarray:
    """For each sprite: how dark its top is, how busy its inside is, its white sheen, and the contrast on top."""
    depths, pixels = sprites.depth().numpy() / PIXELS_A_RADIUS, sprites.pixels.numpy()
    brightness = np.log(np.einsum("ncyx,c->nyx", pixels, np.array([0.3, 0.59, 0.11], np.float32)) + 5)
    texture = np.stack([ndimage.gaussian_laplace(light, 0.8) for light in brightness]) ** 2
    upper = (np.arange(SPRITE_SIDE) < SPRITE_SIDE / 2 - 0.3 * PIXELS_A_RADIUS)[:, None]
    cues = []
    for at, (depth, albedo) in enumerate(
        zip(depths, ALBEDOS[sprites.attributes[:, COLOR]].reshape(-1, 3), strict=True)
    ):
        body, light = depth > 0.3, brightness[at]
        darkness = np.median(light[body]) - np.percentile(light[upper & (depth > 0.14)], 10)
        glint = np.ptp(np.percentile(light[upper & (depth > 0.2)], [10, 97]))
        weak, strong = LINEAR[pixels[at, [albedo.argmin(), albedo.argmax()]][:, body]]
        busy = np.log(texture[at][depth > 0.42].mean() + 1e-6) / 2
        cues.append(
            (np.clip(darkness, 0, 0.35), min(busy, _GLINTING), np.median(weak / (strong + 1e-3)), min(glint, 0.3))
        )
    return np.array(cues)
