import struct
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import degrees_between, save_picture
from PIL import Image

from panoexport.runtime import InputError, read_picture
from panoexport.runtime.geometry import sphere
from panoexport.runtime.inputs import pictures
from panoexport.runtime.inputs.folders import find_pictures


def tagged(pixels, path="tagged.jpg", elements=False, **tags):
    inside = "".join(f"<GPano:{k}>{v}</GPano:{k}>" for k, v in tags.items()) if elements else ""
    attributes = "" if elements else " ".join(f'GPano:{k}="{v}"' for k, v in tags.items())
    xmp = (
        '<?xpacket begin="\ufeff"?><x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="urn:rdf"><rdf:Description '
        f'xmlns:GPano="http://ns.google.com/photos/1.0/panorama/" {attributes}>{inside}</rdf:Description>'
        '</rdf:RDF></x:xmpmeta>   <?xpacket end="w"?>'
    )
    Image.fromarray(pixels).save(path, xmp=xmp.encode(), quality=95)
    return path


def test_every_pixel_format_reads_the_same(room):
    image = Image.fromarray(room)
    grey, palette = np.array(image.convert("L")), image.quantize(64)
    image.convert("RGBA").save("alpha.PNG")
    palette.save("palette.png")
    Image.fromarray(grey).save("grey.png")
    Image.fromarray(grey.astype(np.uint16) * 257).save("grey16.png")
    save_picture("комната/部屋 16.png", room.astype(np.uint16) * 257)
    image.save("plain.tiff")
    expected = {
        "palette.png": np.array(palette.convert("RGB")),
        "grey.png": grey[..., None],
        "grey16.png": grey[..., None],
    }
    found = find_pictures(Path())
    assert len(found) == 6
    for path in found:
        assert (read_picture(path).pixels == expected.get(path.name, room)).all(), path


def test_a_folders_depth_maps_are_not_taken_for_photographs(room):
    millimetres = room[..., 0].astype(np.uint16) * 20
    Path("depth").mkdir()
    for name in ("a_Depth.png", "depth/a.png", "infrared.png"):
        Image.fromarray(millimetres).save(name)
    Image.fromarray(millimetres.astype(np.float32)).save("depth.tiff")
    for name in ("a.preview.jpg", "a.depth-mm.png", "depth/photo.jpg"):
        save_picture(name, room)
    Path("depth/broken.png").write_text("junk")
    assert list(map(str, find_pictures(Path()))) == ["depth/broken.png", "depth/photo.jpg", "infrared.png"]


@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, 1), (8, 3)])
@pytest.mark.parametrize("suffix", ["jpg", "png"])
def test_exif_orientation_is_applied(orientation, turns, suffix, room):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(np.rot90(room, turns)).save(f"turned.{suffix}", exif=exif, quality=95)
    assert np.abs(read_picture(f"turned.{suffix}").pixels - room.astype(int)).mean() < 3


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
def test_a_truncated_picture_is_an_error(suffix, room):
    path = save_picture(f"cut.{suffix}", room)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=path.name):
        read_picture(path)


@pytest.mark.parametrize("width", [16386, 60000])
def test_a_huge_picture_is_refused_from_its_header(width):
    def chunk(data):
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))

    header = chunk(b"IHDR" + struct.pack(">IIBBBBB", width, width // 2, 8, 2, 0, 0, 0))
    Path("huge.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT"))
    Path("huge.hdr").write_text(f"#?RADIANCE\n\n-Y {width // 2} +X {width}\n")
    for name in ("huge.png", "huge.hdr"):
        with pytest.raises(InputError, match="16384x8192"):
            read_picture(name)


def test_hdr_is_tone_mapped_whatever_its_exposure(room):
    linear = (room / np.float32(255)) ** 2.2
    dim, bright = (read_picture(save_picture(f"{gain}.hdr", linear * gain)).pixels for gain in (1, 512))
    assert np.abs(dim.astype(int) - bright).max() <= 1 and 100 < np.median(dim) < 160


def test_dual_fisheye_is_refused_but_black_poles_are_not(room):
    y, x = np.indices((512, 512), np.float32) / 255.5 - 1
    radius = np.hypot(x, y)
    rays = np.stack([np.cos(radius * 1.7), *(-np.sin(radius * 1.7) * axis / radius for axis in (x, y))], axis=-1)
    lenses = [sphere.look_up(room, rays * np.float32([side, side, 1])) * (radius < 0.98)[..., None] for side in (1, -1)]
    with pytest.raises(InputError, match="dual-fisheye"):
        read_picture(save_picture("raw.jpg", np.hstack(lenses)))
    for rows in (20, 60, 100, 160, 256):
        capped = room.copy()
        capped[:rows] = capped[-rows:] = 0
        assert pictures.as_picture(capped).pixels is capped


@pytest.mark.parametrize(("heading", "pitch", "roll"), [(0, 30, 0), (225, 0, 40), (70, 55, -65), (300, -80, 150)])
def test_pose_follows_the_gpano_order_of_rotations(heading, pitch, roll, room):
    x, y, z = np.eye(3)
    to_world = (
        sphere.rotation_about(z, -np.radians(heading))
        @ sphere.rotation_about(x, np.radians(pitch))
        @ sphere.rotation_about(y, np.radians(roll))
    )
    right, forward, up = to_world.T @ z
    path = tagged(room, elements=roll > 0, PoseHeadingDegrees=heading, PosePitchDegrees=pitch, PoseRollDegrees=roll)
    assert degrees_between(read_picture(path).tagged_up, (forward, -right, up)) < 1e-6


def test_a_pose_that_is_no_number_is_named(room):
    with pytest.raises(InputError, match="PosePitchDegrees is 'up'"):
        read_picture(tagged(room, PosePitchDegrees="up"))


def test_a_crop_goes_where_its_stale_tags_say_across_the_seam(lite, room):
    crop = np.roll(room, -768, axis=1)[128:448, :512]
    sizes = {
        "FullPanoWidthPixels": 4096,
        "FullPanoHeightPixels": 2048,
        "CroppedAreaLeftPixels": 3072,
        "CroppedAreaTopPixels": 512,
    }
    sizes |= {"CroppedAreaImageWidthPixels": 2048, "CroppedAreaImageHeightPixels": 1280}
    seen = np.zeros((512, 1024), bool)
    seen[128:448, 768:] = seen[128:448, :256] = True
    placed = read_picture(tagged(crop, **sizes)).at((1024, 512))
    assert np.abs(placed - room * seen[..., None].astype(int)).mean() < 1.5

    scene = lite("tagged.jpg", 1.5)
    assert (np.isfinite(scene.depth) == cv2.resize(seen.view(np.uint8), lite.card.input_size)).all()
    assert scene.layout is None and len(scene.points()) == np.isfinite(scene.depth).sum()
    assert np.isnan(scene.laser_scan(4).ranges).tolist() == [False, True, True, False]
    with pytest.raises(InputError, match="does not fit its GPano crop"):
        read_picture(tagged(crop[:200], **sizes))


def test_a_stated_field_of_view_places_a_band(lite, room):
    for fov in (360, (360, 90)):
        scene = lite(room[128:384], fov=fov)
        rows = np.isfinite(scene.depth).all(axis=1)
        assert rows.mean() == 0.5 and rows[len(rows) // 2] and scene.layout is not None


def test_the_real_photosphere(samples, lite):
    depth = lite(samples / "camera/cropped_photosphere/stest.jpg").depth
    rows = np.flatnonzero(np.isfinite(depth).all(axis=1)) / len(depth)
    assert (rows[0], rows[-1]) == pytest.approx((480 / 2048, 1860 / 2048), abs=0.012)
