"""Tell metal from rubber without labels.

Lit from above, rubber is about as bright on top as anywhere, while metal's upper edges mirror the black sky. The clear
cases on either side train a discriminant on this task's own grain and lighting, which then judges the rest.
"""

import numpy as np
import torch
from scipy import ndimage
from scipy.stats import median_abs_deviation
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from concon_rules.perception.augmentation.sprites import PIXELS_A_RADIUS, SPRITE_SIDE, Sprites, outline_depth
from concon_rules.perception.teacher.labels import COLOR, METAL, RUBBER, SHAPE, UNKNOWN
from concon_rules.perception.world import World
from concon_rules.perception.world.colours import LINEAR, LUMA
from concon_rules.perception.world.shapes import SOLIDS

_SURELY_RUBBER, _SURELY_METAL = 0.12, 0.28  # how much darker the top is, in log brightness
_GLINTING = -2.8  # a texture well above what shading or grain gives
_LEAST_SHARE, _FEWEST = 0.05, 5  # below this, clear cases are outliers and the task has one material
_CONFIDENCE = 0.999  # a linear discriminant is overconfident
_ROUNDS = 4
_LEAST_GAP = 0.1  # between the materials' typical cues
_ENOUGH_ALIKE, _LEAST_SPREADS = 15, (0.02, 0.1, 0.02)  # objects, and of their darkness, texture and glint
_HARDLY_RUBBER, _NOT_RUBBER = 2.0, 2.5  # standard deviations
_RIM, _INNER_RIM, _BODY, _CORE = 0.14, 0.2, 0.3, 0.42  # how far inside the outline each begins, in radii
_ABOVE_CENTRE = 0.3  # radii, where the top begins
_DARK_OFFSET, _TEXTURE_SCALE = 5, 0.8  # levels, and sprite pixels
_MOST_DARKNESS, _MOST_GLINT = 0.35, 0.3  # more is no surer a sign of metal
_DARKEST, _BRIGHTEST = 10, 97  # percentiles of the top's brightness
_DARKNESS, _TEXTURE, _SHEEN, _GLINT = range(4)  # the columns of the cues


def judge_materials(sprites: Sprites, world: World) -> torch.Tensor:
    """RUBBER, METAL or UNKNOWN for each outlined sprite."""
    cues = _cues(sprites, world)
    clear = _by_thresholds(cues)
    counts = np.array([(clear == material).sum() for material in (RUBBER, METAL)])
    if counts.min() < max(_FEWEST, _LEAST_SHARE * len(clear)):
        only = (RUBBER, METAL)[counts.argmax()]
        return torch.from_numpy(np.where(clear == _other(only), UNKNOWN, only))

    colour, shape = sprites.attributes[:, [COLOR, SHAPE]].T.numpy()
    covariates = np.column_stack([np.eye(len(world.colours))[colour], np.eye(len(world.possible_shapes))[shape]])
    beliefs = _by_discriminant(cues, covariates, clear)
    if beliefs is None:
        return torch.from_numpy(clear)
    judged = beliefs.argmax(axis=1)
    doubtful = (beliefs.max(axis=1) < _CONFIDENCE) | (clear == _other(judged))
    # Metal that mirrors the backdrop has a bright top, and so is nearer to rubber than to other metal. But rubber
    # hardly varies, except on a cube, whose faces catch the light by turns.
    is_rubber = (judged == RUBBER) & ~doubtful
    unlike_rubber = _deviation_from_rubber(cues[:, [_DARKNESS, _TEXTURE, _GLINT]], sprites.kinds().numpy(), is_rubber)
    doubtful |= (judged == RUBBER) & (unlike_rubber > _HARDLY_RUBBER)
    is_bright_metal = doubtful & (unlike_rubber > _NOT_RUBBER) & (shape != SOLIDS.index("cube"))
    return torch.from_numpy(np.select([is_bright_metal, doubtful], [METAL, UNKNOWN], judged))


def _other(material: np.ndarray | int) -> np.ndarray | int:
    return RUBBER + METAL - material


def _by_thresholds(cues: np.ndarray) -> np.ndarray:
    """The clear cases. The rest are UNKNOWN."""
    is_rubber = (cues[:, _DARKNESS] < _SURELY_RUBBER) & (cues[:, _TEXTURE] < _GLINTING)
    is_metal = (cues[:, _DARKNESS] > _SURELY_METAL) | (cues[:, _TEXTURE] >= _GLINTING)
    return np.select([is_rubber, is_metal], [RUBBER, METAL], UNKNOWN)


def _by_discriminant(cues: np.ndarray, covariates: np.ndarray, clear: np.ndarray) -> np.ndarray | None:
    """Each material's probability, by self-training from the clear cases. None if one material dies out.

    Colour and shape shift the cues, so these `covariates` are regressed out. The cues' signs are physics, so neither
    can stand in for the material.
    """
    main = cues[:, [_DARKNESS, _TEXTURE]]
    rubber, metal = (np.median(main[clear == material], axis=0) for material in (RUBBER, METAL))
    towards_metal = ((main - rubber) / np.maximum(metal - rubber, _LEAST_GAP)).mean(axis=1)
    judged = np.where(towards_metal > 0.5, METAL, RUBBER)
    for _ in range(_ROUNDS):
        if np.bincount(judged, minlength=2).min() < 2:
            return None
        effects = np.linalg.lstsq(np.column_stack([judged, covariates]), cues, rcond=None)[0]
        adjusted = cues - covariates @ effects[1:]
        beliefs = LinearDiscriminantAnalysis(priors=[0.5, 0.5]).fit(adjusted, judged).predict_proba(adjusted)
        judged = beliefs.argmax(axis=1)
    return beliefs


def _deviation_from_rubber(cues: np.ndarray, kinds: np.ndarray, is_rubber: np.ndarray) -> np.ndarray:
    """The mean of each object's cues, in robust standard deviations of the rubber of its size and shape."""
    deviations = np.zeros(len(cues))
    for kind in np.unique(kinds):
        if len(rubber := cues[(kinds == kind) & is_rubber]) >= _ENOUGH_ALIKE:
            spreads = np.maximum(median_abs_deviation(rubber, scale="normal"), _LEAST_SPREADS)
            deviations[kinds == kind] = ((cues[kinds == kind] - np.median(rubber, axis=0)) / spreads).mean(axis=1)
    return deviations


def _cues(sprites: Sprites, world: World) -> np.ndarray:
    """For each sprite: how dark its top is, how busy its inside is, its white sheen, and the contrast on top."""
    depths, pixels = outline_depth(sprites.outline).numpy() / PIXELS_A_RADIUS, sprites.pixels.numpy()
    brightness = np.log(np.einsum("ncyx,c->nyx", pixels, LUMA) + _DARK_OFFSET)
    texture = np.stack([ndimage.gaussian_laplace(light, _TEXTURE_SCALE) for light in brightness]) ** 2
    upper = (np.arange(SPRITE_SIDE) < SPRITE_SIDE / 2 - _ABOVE_CENTRE * PIXELS_A_RADIUS)[:, None]
    cues = []
    albedos = world.albedos[sprites.attributes[:, COLOR].numpy()]
    for at, (depth, albedo) in enumerate(zip(depths, albedos, strict=True)):
        body, light = depth > _BODY, brightness[at]
        darkness = np.median(light[body]) - np.percentile(light[upper & (depth > _RIM)], _DARKEST)
        glint = np.ptp(np.percentile(light[upper & (depth > _INNER_RIM)], [_DARKEST, _BRIGHTEST]))
        weak, strong = LINEAR[pixels[at, [albedo.argmin(), albedo.argmax()]][:, body]]
        busy = np.log(texture[at][depth > _CORE].mean() + 1e-6) / 2
        sheen = np.median(weak / (strong + 1e-3))
        cues.append((np.clip(darkness, 0, _MOST_DARKNESS), min(busy, _GLINTING), sheen, min(glint, _MOST_GLINT)))
    return np.array(cues)
