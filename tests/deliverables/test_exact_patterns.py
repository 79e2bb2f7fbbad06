"""Flat patterns of plates whose true outlines are known."""

import manifold3d
import numpy as np
import pytest
import trimesh
from solids import as_trimesh, dataset

import gamla_core as gc
from gamla_core.deliverables import flat_pattern


def pattern_of(solid, kept):
    solid.update_faces(kept)
    solid.remove_unreferenced_vertices()
    return flat_pattern(gc.Gamla().fit(dataset(solid)), "mm")


def assert_is_rectangle(outline, size):
    places = outline - outline.min(axis=0)
    corners = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * size
    assert np.linalg.norm(places - corners[:, None], axis=2).min(axis=1).max() < 0.01
    assert np.abs(np.c_[places, places - size]).min(axis=1).max() < 0.01


def test_a_plate_keeps_its_corners_and_every_hole_at_its_diameter():
    diameters, solid = (3, 6, 20, 80), manifold3d.Manifold.cube((600, 400, 2))
    for number, diameter in enumerate(diameters):
        solid -= manifold3d.Manifold.cylinder(9, diameter / 2, quality=48).translate((80 + 130 * number, 150, -3))
    plate = as_trimesh(solid)
    (piece,) = pattern_of(plate, plate.face_normals[:, 2] > 0.9).pieces
    assert_is_rectangle(piece.outline, (600, 400))
    for hole, diameter in zip(piece.holes, diameters[::-1], strict=True):
        centre = np.linalg.lstsq(np.c_[2 * hole, np.ones(len(hole))], np.square(hole).sum(axis=1))[0][:2]
        assert 2 * np.linalg.norm(hole - centre, axis=1) == pytest.approx(diameter, abs=0.01)


def test_a_sheet_with_a_right_angled_bend_unfolds_as_one_piece_without_strain():
    box = trimesh.creation.box((400, 300, 150))
    pattern = pattern_of(box, (box.face_normals[:, [0, 2]] > 0.9).any(axis=1))
    (piece,) = pattern.pieces
    assert_is_rectangle(piece.outline, (550, 300))
    assert np.abs(pattern.strain).max() < 1e-4
    assert not pattern.notes


def test_a_scanned_plate_has_sharp_corners_and_a_round_hole():
    flat = np.random.default_rng(0).uniform(0, (600, 400), (12_000, 2))
    flat = flat[np.linalg.norm(flat - (300, 200), axis=1) > 90]
    model = gc.Gamla().fit(np.c_[flat, np.zeros(len(flat))])
    (piece,) = flat_pattern(model, "mm").pieces
    corners = model.transform([[x, y, 0] for x in (0, 600) for y in (0, 400)])
    gaps, sides = np.linalg.norm(piece.outline - corners[:, None], axis=2), piece.outline @ [1, 1j]
    sides = np.roll(sides, -1) - sides
    point_spacing = (600 * 400 / 12_000) ** 0.5
    assert gaps.min(axis=1).max() < point_spacing
    assert np.abs(np.angle(sides / np.roll(sides, 1), deg=True))[gaps.argmin(axis=1)] == pytest.approx(90, abs=15)
    assert np.linalg.norm(piece.holes[0] - corners.mean(axis=0), axis=1) == pytest.approx(90, abs=1.5 * point_spacing)
