import io
import struct
import zlib
from pathlib import Path

import cv2
import numpy as np
import OpenEXR
import pytest
from helpers import ROOT, degrees_between, save_picture
from PIL import Image

from panoexport.runtime import InputError, read_picture
from panoexport.runtime.geometry import sphere
from panoexport.runtime.inputs import pictures, resizing
from panoexport.runtime.inputs.folders import find_pictures, survey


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
    assert scene.layout is None and len(scene.points(max_error=np.inf)) == np.isfinite(scene.depth).sum()
    assert np.isnan(scene.laser_scan(4).ranges).tolist() == [False, True, True, False]
    with pytest.raises(InputError, match="does not fit its GPano crop"):
        read_picture(tagged(crop[:200], **sizes))


def test_a_stated_field_of_view_places_a_band(lite, room):
    for fov in (360, (360, 90)):
        scene = lite(room[128:384], fov=fov)
        rows = np.isfinite(scene.depth).all(axis=1)
        assert rows.mean() == 0.5 and rows[len(rows) // 2] and scene.layout is not None


def test_the_real_photosphere(samples):
    seen = read_picture(samples / "camera/cropped_photosphere/stest.jpg").seen((512, 256))
    rows = np.flatnonzero(seen.all(axis=1)) / len(seen)
    assert (rows[0], rows[-1]) == pytest.approx((480 / 2048, 1860 / 2048), abs=0.012)


def mean_difference(first, second):
    return np.abs(first.astype(int) - second).mean()


def save_exr(path, **channels):
    OpenEXR.File({}, {name: np.ascontiguousarray(plane, np.float32) for name, plane in channels.items()}).write(path)


def test_newer_formats_are_found_and_read(room):
    small = resizing.resize(room, (256, 128))
    Image.fromarray(small).save("a.avif", quality=90, speed=10)
    Image.fromarray(small).save("b.jfif", quality=95)
    linear = (small / np.float32(255)) ** 2.2
    save_exr("c.exr", RGB=linear)
    save_picture("c.hdr", linear)
    assert list(map(str, find_pictures(Path()))) == ["a.avif", "b.jfif", "c.exr", "c.hdr"]
    assert mean_difference(read_picture("a.avif").pixels, small) < 3
    assert mean_difference(read_picture("b.jfif").pixels, small) < 3
    assert mean_difference(read_picture("c.exr").pixels, read_picture("c.hdr").pixels) < 1


def test_heic_is_read_with_its_tags():
    picture = read_picture(ROOT / "tests/data/ramps.heic")
    rows, columns = np.indices((64, 128))
    assert mean_difference(picture.pixels, np.dstack([columns * 2, rows * 4, 255 - columns * 2])) < 3
    assert picture.tagged_up == pytest.approx([0.5, 0, 0.75**0.5])


def test_a_survey_says_why_each_file_is_left_out(room):
    plane = room[:16, :32, 0]
    for folder in ("depth", "my_depth_set"):
        Path(folder).mkdir()
    save_exr("a_depth.exr", RGB=np.dstack([plane] * 3))
    save_exr("depth/b.exr", RGB=np.dstack([plane] * 3))
    save_exr("c.exr", Z=plane)
    save_exr("my_depth_set/d.exr", RGB=room[:16, :32])
    for name in ("a.png", "a_mask.png", "a.preview.jpg", "normal.jpg", ".hidden.jpg"):
        save_picture(name, room[:16, :32])
    Path("notes.txt").touch()
    Path("loop").symlink_to(".")
    assert {str(path): reason for path, reason in survey(Path())} == {
        **dict.fromkeys(["a.png", "normal.jpg", "my_depth_set/d.exr"]),
        **dict.fromkeys(["a_depth.exr", "depth/b.exr", "c.exr"], "depth map"),
        "a_mask.png": "label",
        "a.preview.jpg": "result",
        "notes.txt": "not a picture",
        "loop": "linked folder",
    }
    for name in ("a_depth.exr", "c.exr"):
        with pytest.raises(InputError, match="no photograph"):
            read_picture(name)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_jpeg_orientation_agrees_with_opencv(orientation, room):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(room[:64, :96]).save("turned.jpg", exif=exif)
    assert mean_difference(read_picture("turned.jpg", fov=60).pixels, cv2.imread("turned.jpg")[..., ::-1]) < 0.5


@pytest.mark.parametrize("damage", ["zeros", "noise", "gap"])
@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_with_a_damaged_middle_is_an_error(damage, progressive, room):
    Image.fromarray(room).save("whole.jpg", quality=95, progressive=progressive)
    data, rng = Path("whole.jpg").read_bytes(), np.random.default_rng(0)
    for start in rng.integers(len(data) // 5, len(data) * 4 // 5, 5):
        filler = {"zeros": bytes(4096), "noise": rng.bytes(4096), "gap": b""}[damage]
        with pytest.raises(InputError, match="damaged"):
            pictures.decode_picture(data[:start] + filler + data[start + 4096 :], width=256)


def test_what_cameras_add_to_a_jpeg_is_no_damage(room):
    data = save_picture("whole.jpg", room).read_bytes()
    tables = data.index(b"\xff\xdb")
    padded, trailed = data[:-2] + bytes(500) + data[-2:], data + b"a maker's own notes"
    scan_end = data.index(b"\xff\xda") + 12
    odd_scan = data[:scan_end] + b"\0" + data[scan_end + 1 :]
    for variant in (padded, trailed, odd_scan, data[:tables] + bytes(3) + data[tables:]):
        assert mean_difference(pictures.decode_picture(variant).pixels, read_picture("whole.jpg").pixels) < 0.5


def test_cmyk_grey_and_progressive_jpegs_keep_their_colours(room):
    for mode, options in (("CMYK", {}), ("L", {}), ("RGB", {"progressive": True})):
        image, file = Image.fromarray(room).convert(mode), io.BytesIO()
        image.save(file, "JPEG", quality=95, **options)
        assert mean_difference(pictures.as_picture(file.getbuffer()).pixels, np.array(image.convert("RGB"))) < 2


def test_encoded_bytes_past_a_stated_limit_are_refused(room):
    with pytest.raises(InputError, match="limit is 500,000 pixels"):
        pictures.decode_picture(save_picture("a.png", room).read_bytes(), max_pixels=500_000)


@pytest.mark.parametrize("width", [256, 320, 384, 512])
def test_decoding_no_larger_than_needed_changes_under_a_grey_level(width, samples):
    for path in (samples / "camera/theta_m15/103.jpg", samples / "realsee3d/panoImage_synthesis.jpg"):
        whole, reduced = read_picture(path), read_picture(path, width=width)
        assert width <= reduced.size[0] < whole.size[0]
        assert mean_difference(reduced.at((width, width // 2)), whole.at((width, width // 2))) < 1


def test_halving_first_is_still_the_area_filter(samples):
    for path in (samples / "camera/theta_m15").iterdir():
        pixels = read_picture(path).pixels
        for width in (256, 272, 512):
            size = width, width // 2
            fast, plain = resizing.resize(pixels, size), cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
            if pixels.shape[1] % width:
                assert mean_difference(fast, plain) < 0.3
            else:
                assert cv2.absdiff(fast, plain).max() <= 2  # rounding alone, once in each halving
            assert (resizing.resize(resizing.halved(pixels, size, 1024), size) == fast).all()


def test_a_crop_without_its_top_row_is_not_put_at_the_zenith(room):
    sizes = {"FullPanoWidthPixels": 1024, "CroppedAreaImageWidthPixels": 1024, "CroppedAreaImageHeightPixels": 256}
    path = tagged(room[128:384], **sizes)
    with pytest.raises(InputError, match="no CroppedAreaTopPixels"):
        read_picture(path)
    assert read_picture(path, fov=360).window == (0, 0.25, 1, 0.5)
    path = tagged(room[64:320], CroppedAreaTopPixels=64, **sizes)
    assert read_picture(path).window == read_picture(path, fov=360).window == (0, 0.125, 1, 0.5)
