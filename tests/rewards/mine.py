"""Rewards as a user writes them, which the tests name in configs."""

import numpy as np


def brevity(caption, **_):
    return np.float32(1 / (1 + len(caption)))


def inputs(caption, image, focus, prompt, scale=1):
    return scale * (image.width + 1000 * len(focus) + len(prompt) / 1000)


def objects(caption, scene):
    return len(scene.objects)


def unknown(caption, colour):
    return 0
