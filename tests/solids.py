"""Meshes with known geometry, made by trimesh and Manifold."""

from functools import cache

import manifold3d
import numpy as np
import trimesh

import gamla_core as gc


def as_trimesh(solid):
    mesh = solid.to_mesh64()
    return trimesh.Trimesh(np.array(mesh.vert_properties), np.array(mesh.tri_verts, dtype=np.int64), process=False)


def dataset(mesh):
    return gc.Dataset(np.array(mesh.vertices), faces=np.array(mesh.faces))


def flange():
    """A plate 2 x 1 x 0.01 with a boss of radius 0.3 and height 0.4, and two holes of radius 0.02: genus 2."""
    solid = manifold3d.Manifold.cube((2, 1, 0.01)).translate((-1, -0.5, 0))
    solid += manifold3d.Manifold.cylinder(0.4, 0.3, quality=48)
    for x in (-0.8, 0.8):
        solid -= manifold3d.Manifold.cylinder(1, 0.02, quality=24).translate((x, 0, -0.5))
    return as_trimesh(solid)


@cache
def fitted_flange():
    return gc.Gamla().fit(dataset(flange()))


def total_length(vertices, segments):
    return np.linalg.norm(np.diff(vertices[segments], axis=1), axis=2).sum()


def rounded_plate():
    """4 x 2 x 1, with upright edges rounded to 0.4, and a bore of radius 0.3 that is chamfered by 0.1 at the top."""
    post = manifold3d.Manifold.cylinder(1, 0.4, quality=48)
    solid = manifold3d.Manifold.batch_hull([post.translate((x, y, 0)) for x in (-1.6, 1.6) for y in (-0.6, 0.6)])
    profile = manifold3d.CrossSection([[(0, -1), (0.3, -1), (0.3, 0.9), (0.4, 1), (0.4, 2), (0, 2)]])
    return as_trimesh(solid - profile.revolve(48))


ROUNDED_PLATE_VOLUME = 8 - (4 - np.pi) * 0.16 - np.pi * (0.09 * 0.9 + 0.1 * (0.09 + 0.12 + 0.16) / 3)


@cache
def fitted_rounded_plate():
    return gc.Gamla().fit(dataset(rounded_plate()))
