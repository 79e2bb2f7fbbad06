"""A machined part, as a design program would export it."""

import numpy as np
from numpy.random import Generator

from gamla_core.dataset import Dataset


def bracket(rng: Generator, count: int) -> Dataset:
    """An angle bracket with a filleted bend, a bored boss, a rib, a slot and bolt holes; in mm, and of genus 5."""
    from manifold3d import CrossSection, Manifold

    def rod(radius: float, x: float, y: float) -> Manifold:
        return Manifold.cylinder(40, radius, -1, 48).translate((x, y, -10))

    def corner(inset: float) -> CrossSection:
        bend = CrossSection.circle(10 - inset, 64).translate((10, 10))
        return (
            bend
            + CrossSection.square((200, 1)).translate((10, inset))
            + CrossSection.square((1, 200)).translate((inset, 10))
        ).hull()

    profile = (corner(0) - corner(4)) ^ CrossSection.square((80, 50))
    part = profile.extrude(60).rotate((90, 0, 0)).translate((0, 30, 0))
    part += CrossSection([[(3.5, 3.5), (33, 3.5), (3.5, 33)]]).extrude(4).rotate((90, 0, 0)).translate((0, 2, 0))
    part += Manifold.cylinder(16, 14, 12, 64).translate((58, 0, 2))
    slot = (rod(3, 22, 20) + rod(3, 38, 20)).hull()
    part -= rod(7, 58, 0) + slot + slot.mirror((0, 1, 0))
    for y in (-18, 18):
        part -= rod(4, -38, y).rotate((0, 90, 0))
    mesh = part.to_mesh64()
    return Dataset(np.array(mesh.vert_properties), ("x", "y", "z"), faces=np.array(mesh.tri_verts, np.int64), unit="mm")
