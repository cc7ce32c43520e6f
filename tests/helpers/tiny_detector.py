"""Detectors in transformers' own formats that are small enough to make in a test, and pictures for them."""

import json
import string

import numpy as np
from PIL import Image

CATEGORIES = ("boat", "bird", "water")
# Each has its colour and its box: the centre and the sides, as shares of the picture.
_COLOURS = ((220, 30, 30), (30, 200, 30), (30, 30, 220))
BOXES = ((0.25, 0.25, 0.3, 0.3), (0.75, 0.25, 0.3, 0.3), (0.5, 0.75, 0.8, 0.3))


def photograph(shown, seed=0, size=(64, 48)):
    """Noise, with a patch for each of the categories shown."""
    pixels = np.random.default_rng(seed).integers(90, 160, (*size[::-1], 3), np.uint8)
    for category, colour, (x, y, width, height) in zip(CATEGORIES, _COLOURS, BOXES, strict=True):
        if category in shown:
            rows = slice(round((y - height / 2) * size[1]), round((y + height / 2) * size[1]))
            pixels[rows, round((x - width / 2) * size[0]) : round((x + width / 2) * size[0])] = colour
    return Image.fromarray(pixels)


def contents(count):
    """Every combination of the categories, in turn."""
    return [[name for bit, name in enumerate(CATEGORIES) if at >> bit & 1] for at in range(count)]


def save_trained(folder):
    """A YOLOS that finds the patches. Each of its three tokens is taught one category."""
    import torch
    from transformers import YolosConfig, YolosForObjectDetection

    from concon_rules.support.devices import seeded

    folder.mkdir(exist_ok=True)
    settings = {"image_processor_type": "YolosImageProcessor", "size": {"height": 16, "width": 16}}
    settings |= {"image_mean": [0.5] * 3, "image_std": [0.25] * 3}
    (folder / "preprocessor_config.json").write_text(json.dumps(settings))
    sizes = {"hidden_size": 24, "intermediate_size": 24, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = YolosConfig(
        image_size=[16, 16], patch_size=16, num_detection_tokens=3, id2label=dict(enumerate(CATEGORIES)), **sizes
    )
    shown = contents(16)
    pixels = np.stack([photograph(own, at).resize((16, 16), Image.Resampling.BILINEAR) for at, own in enumerate(shown)])
    inputs = (torch.tensor(pixels).permute(0, 3, 1, 2) / 255 - 0.5) / 0.25
    classes = torch.tensor([[at if name in own else 3 for at, name in enumerate(CATEGORIES)] for own in shown])
    with seeded(0):
        model = YolosForObjectDetection(config)
        torch.nn.init.normal_(
            model.get_parameter(next(n for n, _ in model.named_parameters() if "detection_tokens" in n))
        )
    optimiser = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(200):
        output = model(inputs)
        loss = torch.nn.functional.cross_entropy(output.logits.transpose(1, 2), classes, label_smoothing=0.02)
        optimiser.zero_grad()
        (loss + 20 * (output.pred_boxes - torch.tensor(BOXES)).square().mean()).backward()
        optimiser.step()
    model.save_pretrained(folder)
    return folder


def save_open_vocabulary(folder):
    """An OWL-ViT with random weights, whose tokens are letters."""
    from transformers import (
        CLIPTokenizer,
        OwlViTConfig,
        OwlViTForObjectDetection,
        OwlViTImageProcessor,
        OwlViTProcessor,
    )

    from concon_rules.support.devices import seeded

    letters = string.ascii_lowercase
    tokens = ["!", *letters, *(f"{letter}</w>" for letter in letters), "<|startoftext|>", "<|endoftext|>"]
    vocab = {token: at for at, token in enumerate(tokens)}
    tokenizer = CLIPTokenizer(vocab=vocab, merges=[], pad_token="!", model_max_length=32)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    ends = {"bos_token_id": len(tokens) - 2, "eos_token_id": len(tokens) - 1}
    config = OwlViTConfig(
        text_config=sizes | ends | {"vocab_size": len(tokens), "max_position_embeddings": 32},
        vision_config=sizes | {"image_size": 32, "patch_size": 8},
        projection_dim=8,
    )
    with seeded(0):
        OwlViTForObjectDetection(config).save_pretrained(folder)
    OwlViTProcessor(OwlViTImageProcessor(size={"height": 32, "width": 32}), tokenizer).save_pretrained(folder)
    return folder


def write_photographs(folder, label_of, count=48, seed=0):
    """Into a folder a class. `label_of` takes the categories shown, and gives None to leave a picture out."""
    for at, shown in enumerate(contents(count)):
        if (label := label_of(shown)) is not None:
            (folder / str(label)).mkdir(parents=True, exist_ok=True)
            photograph(shown, 1000 * seed + at).save(folder / str(label) / f"photo-{seed}-{at}.png")
    return folder
