import av
import numpy as np
import pytest
from PIL import Image

from convsim.network import Inputs, Preprocessing, RawFrames
from convsim.network.portable.cameras import count_video
from convsim.network.program import NetworkInput
from convsim.support.errors import InputError

COLOURS = np.uint8([[200, 30, 60], [20, 180, 90], [40, 70, 230], [250, 250, 250], [5, 5, 5]])
FRAMES = np.zeros((5, 32, 48, 3), np.uint8) + COLOURS[:, None, None]
FRAMES[:, :16, :16] = 128


def load(path, raw=None, shape=(1, 32, 48, 3)):
    steps = Preprocessing(scale=(1.0,))
    inputs = Inputs(
        [path], NetworkInput(tensor="x", shape=shape, dtype="float32", preprocessing=steps), raw
    )
    frames = np.concatenate([batch.tensor for batch in inputs])
    assert len(frames) == len(inputs.names)
    return frames


def video(path, codec="mpeg4", rotation=0, **options):
    with av.open(path, "w", options=options) as container:
        stream = container.add_stream(codec, 25, width=48, height=32)
        if rotation:
            stream.set_display_rotation(rotation)
        for pixels in FRAMES:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())
    return path


@pytest.mark.parametrize(
    ("name", "codec"), [("a.mp4", "h264"), ("猫.AVI", "mpeg4"), ("a.mkv", "ffv1")]
)
def test_every_frame_of_a_video_in_order(tmp_path, name, codec):
    video(tmp_path / name, codec)
    assert np.abs(load(tmp_path) - FRAMES).mean((1, 2, 3)).max() < 4


def test_a_phones_video_is_turned_upright(tmp_path):
    frames = load(video(tmp_path / "a.mp4", rotation=-90), shape=(1, 48, 32, 3))
    assert np.abs(frames - np.rot90(FRAMES, -1, (1, 2))).mean() < 4


@pytest.mark.parametrize("options", [{}, {"movflags": "faststart"}])
def test_a_video_that_was_cut_short_is_refused(tmp_path, options):
    whole = video(path := tmp_path / "a.mp4", **options).read_bytes()
    for size in 0, 30, whole.index(b"mdat") + 120:
        path.write_bytes(whole[:size])
        with pytest.raises(InputError, match=r"a\.mp4 (cannot be read as a video|was cut short)"):
            load(path)


@pytest.mark.parametrize("stride", [None, 64])
@pytest.mark.parametrize(("kind", "full_range"), [("nv12", False), ("nv21", False), ("nv12", True)])
def test_raw_frames_give_the_colours_that_ffmpeg_encoded(tmp_path, kind, full_range, stride):
    with (tmp_path / "a.yuv").open("wb") as file:
        for pixels in FRAMES:
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24").reformat(
                format=kind, interpolation="POINT", dst_color_range="JPEG" if full_range else "MPEG"
            )
            for plane in frame.planes:
                rows = np.frombuffer(plane, np.uint8).reshape(plane.height, -1)[:, :48]
                file.write(np.pad(rows, [(0, 0), (0, (stride or 48) - 48)]).tobytes())
    Image.new("L", (3, 3)).save(tmp_path / "preview.png")
    frames = load(tmp_path, RawFrames(kind, 48, 32, stride, full_range))
    np.testing.assert_allclose(frames, FRAMES, atol=2)


def test_y_frames_are_taken_as_they_are(tmp_path):
    rows = np.random.default_rng(0).integers(0, 256, (3, 5, 8), np.uint8)
    rows.tofile(tmp_path / "dump")
    frames = load(tmp_path / "dump", RawFrames("y", 7, 5, 8), (1, 5, 7))
    np.testing.assert_array_equal(frames, rows[..., :7])


@pytest.mark.parametrize(
    ("size", "raw", "message"),
    [
        (100, ("nv12", 8, 4), "not a whole number of frames: it holds 100 bytes.* takes 48"),
        (0, ("y", 8, 4), "holds 0 bytes"),
        (96, None, "describe its frames with --raw"),
        (96, ("nv21", 7, 4), "even width and height"),
        (96, ("y", 8, 4, 6), "stride is 6 bytes"),
        (96, ("y", 8, None), "--width and --height"),
        (96, (None, 8, 4), "need --raw"),
    ],
)
def test_refusals(tmp_path, size, raw, message):
    (tmp_path / "a.yuv").write_bytes(bytes(size))
    with pytest.raises(InputError, match=message):
        load(tmp_path / "a.yuv", raw and RawFrames(*raw))


@pytest.mark.parametrize("name", ["cut.avi", "cut.mkv"])
def test_other_containers_that_state_their_length_are_refused_when_cut(tmp_path, name):
    random = np.random.default_rng(0)
    with av.open(tmp_path / name, "w") as container:
        stream = container.add_stream("mpeg4", rate=25, width=48, height=32)
        for pixels in random.integers(256, size=(60, 32, 48, 3), dtype=np.uint8):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())
    assert count_video(tmp_path / name) == 60
    data = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(data[: len(data) * 2 // 3])
    with pytest.raises(InputError, match="cut"):
        count_video(tmp_path / name)
