import io

import numpy as np
import pytest
from PIL import Image, ImageOps

from convsim.network import IMAGENET, Inputs, Preprocessing
from convsim.network.program import NetworkInput
from convsim.support.errors import InputError

PIXELS = np.random.default_rng(0).integers(0, 256, (5, 6, 3), np.uint8)
GREY = PIXELS[..., 0]
RAW = Preprocessing(scale=(1.0,))


def load(*paths, shape=(1, 5, 6, 3), preprocessing=RAW, dtype="float32"):
    source = NetworkInput(tensor="x", shape=shape, dtype=dtype, preprocessing=preprocessing)
    return np.concatenate([batch.tensor[: batch.samples] for batch in Inputs(paths, source)])


def saved(folder, content, name="a.png", **options):
    path = folder / name
    if name.endswith(".npy"):
        np.save(path, content)
    elif name.endswith(".npz"):
        np.savez(path, x=content)
    else:
        picture = Image.fromarray(content) if isinstance(content, np.ndarray) else content
        picture.save(path, **options)
    return path


def test_order_mean_and_scale(tmp_path):
    steps = Preprocessing(channel_order="bgr", mean=(1.0, 2.0, 3.0), scale=(0.5, 2.0, 4.0))
    expected = (PIXELS[None, ..., ::-1] - np.float32([1, 2, 3])) * [0.5, 2, 4]
    for path in (saved(tmp_path, PIXELS), saved(tmp_path, PIXELS, "a.npy")):
        np.testing.assert_array_equal(load(path, preprocessing=steps), expected)
        channels_first = load(path, shape=(1, 3, 5, 6), preprocessing=steps)
        np.testing.assert_array_equal(channels_first, expected.transpose(0, 3, 1, 2))


@pytest.mark.parametrize(
    ("resize", "size", "corner"),
    [((), (16, 24), (0, 4)), ((20,), (20, 30), (2, 7)), ((18, 40), (18, 40), (1, 12))],
)
def test_equals_resizing_and_then_cropping_the_centre(tmp_path, resize, size, corner):
    picture = Image.fromarray(np.random.default_rng(0).integers(0, 256, (50, 75), np.uint8))
    resized = np.asarray(picture.resize(size[::-1], Image.Resampling.BILINEAR))
    steps = Preprocessing(resize=resize, scale=(1.0,))
    actual = load(saved(tmp_path, picture), shape=(1, 16, 16), preprocessing=steps)[0]
    np.testing.assert_allclose(actual, resized[corner[0] :, corner[1] :][:16, :16], atol=1)


@pytest.mark.parametrize("shape", [(1, 5, 6, 3), (1, 3, 5, 6), (1, 1, 5, 6), (1, 5, 6)])
def test_an_array_of_the_models_shape_is_resized_like_its_picture(tmp_path, shape):
    path = saved(tmp_path, PIXELS)
    array = saved(tmp_path, load(path, shape=shape).astype(np.uint8), "a.npy")
    options = {"shape": shape, "preprocessing": Preprocessing(resize=(9,))}
    np.testing.assert_array_equal(load(array, **options), load(path, **options))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_pillow_from_before_exif_transpose_turns_alike(tmp_path, monkeypatch, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    expected = load(path := saved(tmp_path, PIXELS, "a.jpg", exif=exif))
    monkeypatch.delattr(ImageOps, "exif_transpose")
    np.testing.assert_array_equal(load(path), expected)


def test_exif_rotation(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    np.testing.assert_array_equal(load(saved(tmp_path, np.rot90(PIXELS), exif=exif))[0], PIXELS)


@pytest.mark.parametrize(
    ("picture", "name"),
    [
        (Image.fromarray(GREY), "a.PNG"),
        (Image.fromarray(GREY).convert("P"), "a.gif"),
        (Image.fromarray(GREY).convert("LA"), "a.png"),
        (Image.fromarray(GREY).convert("RGBA"), "a.png"),
        (Image.fromarray(GREY).convert("CMYK"), "a.tif"),
        (Image.fromarray(GREY * np.uint16(257)), "a.png"),
        (Image.fromarray(GREY * np.uint16(257)), "a.pgm"),
        (Image.fromarray((GREY * np.uint16(257)).astype(">u2")), "a.tif"),
    ],
)
def test_every_mode_gives_the_same_pixels(tmp_path, picture, name):
    path = saved(tmp_path, picture, name)
    np.testing.assert_array_equal(load(path)[0], np.dstack([GREY] * 3))
    np.testing.assert_array_equal(load(path, shape=(1, 1, 5, 6))[0, 0], GREY)


def test_what_is_transparent_is_white(tmp_path):
    assert (load(saved(tmp_path, np.dstack([PIXELS, 0 * GREY]))) == 255).all()


def test_a_folder_gives_its_pictures_only(tmp_path):
    (tmp_path / "猫 cats").mkdir()
    saved(tmp_path, PIXELS, "B.BMP")
    saved(tmp_path / "猫 cats", PIXELS // 2)
    for stray in ("labels.txt", "Thumbs.db", ".DS_Store", "._B.BMP", "out.npy"):
        (tmp_path / stray).write_text("not a picture")
    np.testing.assert_array_equal(load(tmp_path), [PIXELS, PIXELS // 2])


@pytest.mark.parametrize("dtype", ["<f2", "<f4", ">f8"])
@pytest.mark.parametrize("shape", [(5, 6, 3), (5, 5, 6, 3), (2, 2, 5, 6, 3)])
def test_floats_are_taken_as_they_are(tmp_path, shape, dtype):
    values = np.asfortranarray(np.arange(np.prod(shape)).reshape(shape), dtype)
    actual = load(saved(tmp_path, values, "a.npy"), shape=(2, 5, 6, 3), preprocessing=IMAGENET)
    np.testing.assert_array_equal(actual, values.reshape(-1, 5, 6, 3))


@pytest.mark.parametrize("shape", [(2, 5, 6), (2, 5, 6, 1), (2, 1, 5, 6)])
def test_uint8_arrays_are_pictures(tmp_path, shape):
    path = saved(tmp_path, np.stack([GREY, GREY]).reshape(shape), "a.npy")
    actual = load(path, shape=(1, 1, 5, 6), preprocessing=Preprocessing())
    np.testing.assert_allclose(actual, [[GREY / 255]] * 2, rtol=1e-6)


@pytest.mark.parametrize(
    ("content", "name", "options", "message"),
    [
        (np.zeros((2, 3, 5, 6)), "a.npy", {}, "is 2 x 3 x 5 x 6, but the network takes N x 5 x"),
        (PIXELS.astype(int), "a.npy", {}, "holds int64, but the network takes float32"),
        (PIXELS * 1e300, "a.npy", {}, "NaN, or values that"),
        (PIXELS, "a.png", {"dtype": "int8"}, "values that the network's int8 input cannot hold"),
        (PIXELS * 1j, "a.npy", {}, "not real numbers"),
        (np.array([{}]), "a.npy", {}, ".npy file of numbers"),
        (np.float32(GREY), "a.tif", {}, "floats of no known range"),
        (PIXELS, "a.png", {"preprocessing": None}, "compile with --mean and --scale"),
        (PIXELS, "a.png", {"shape": (1, 90)}, "not a picture"),
        (GREY, "a.png", {"shape": (1, 1, 5, 6), "preprocessing": IMAGENET}, "mean has 3 values"),
        (GREY, "a.png", {"preprocessing": Preprocessing(resize=(3,))}, "too small to crop"),
    ],
)
def test_refusals(tmp_path, content, name, options, message):
    with pytest.raises(InputError, match=message):
        load(saved(tmp_path, content, name), **options)


@pytest.mark.filterwarnings("ignore")  # Pillow and NumPy remark on some damage that they survive
@pytest.mark.parametrize("name", ["a.npy", "a.npz", "a.png", "a.jpg", "a.tif", "a.bmp"])
def test_damaged_files_never_crash(tmp_path, name):
    path, rng = saved(tmp_path, PIXELS, name), np.random.default_rng(0)
    whole, refused = path.read_bytes(), 0
    for index in range(min(len(whole), 160)):
        for data in (whole[:index], whole[:index] + rng.bytes(1) + whole[index + 1 :]):
            path.write_bytes(data)
            try:
                assert load(path).shape == (1, 5, 6, 3)
            except InputError as error:
                assert name in str(error)
                refused += 1
    assert refused > 100


FRAMES = [Image.new("RGB", (6, 5), (40 * index,) * 3) for index in range(6)]


def jpeg(picture, **options):
    picture.save(file := io.BytesIO(), "JPEG", **options)
    return file.getvalue()


@pytest.mark.parametrize("name", ["a.gif", "a.tif", "a.png", "a.webp", "a.mpo", "a.mjpeg", "a.jpg"])
def test_every_frame_is_read(tmp_path, name):
    if name.endswith(("jpeg", "jpg")):
        thumbnail = b"Exif\0\0II*\0\x08\0\0\0" + bytes(6) + jpeg(FRAMES[5])
        parts = (jpeg(frame, exif=thumbnail, progressive=True) for frame in FRAMES)
        (tmp_path / name).write_bytes(b"\r\n--boundary\r\n\r\n".join(parts))
    else:
        saved(tmp_path, FRAMES[0], name, save_all=True, append_images=FRAMES[1:], lossless=True)
    np.testing.assert_allclose(load(tmp_path).mean((1, 2, 3)), 40 * np.arange(6), atol=1)
    source = NetworkInput(tensor="x", shape=(1, 5, 6, 3), dtype="float32", preprocessing=RAW)
    assert Inputs([tmp_path], source).names == [f"{tmp_path / name}[{i}]" for i in range(6)]


def test_a_cameras_preview_is_not_a_frame(tmp_path):
    preview = FRAMES[1].resize((3, 2))
    path = saved(tmp_path, FRAMES[0], "a.jpg", format="MPO", save_all=True, append_images=[preview])
    assert len(load(path)) == 1


def test_a_last_frame_that_was_cut_short_is_refused(tmp_path):
    (tmp_path / "a.mjpg").write_bytes(b"".join(map(jpeg, FRAMES))[:-40])
    with pytest.raises(InputError, match=r"a\.mjpg cannot be read as a picture"):
        load(tmp_path)
