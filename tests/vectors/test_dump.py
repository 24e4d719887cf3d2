import contextlib
import io
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import convsim
from convsim import InputError, Layer, generate_case, judge, read_dump, unpack_features
from convsim.cores.conv.geometry import LANE_COUNTS
from convsim.vectors.dumps import words
from convsim.vectors.dumps.files import read_buffer
from convsim.vectors.hexfile import format_coe, format_hex

CASE = generate_case("case", Layer(chin=4, hin=3, win=4, chout=11, relu=False))
WORDS = format_hex(CASE.expected).decode().split()
SIGNED = CASE.expected.ravel().tolist()
VALUES = [value & 0xFFFF for value in SIGNED]


def lines(items):
    return "".join(f"{item}\n" for item in items)


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


@pytest.fixture
def check(tmp_path):
    def run(content, name="dump.hex", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return judge(read_dump(path, CASE, **options))

    return run


def test_lane_0_is_on_the_right():
    word = np.arange(1, 9, dtype=np.int16)[None]
    assert format_hex(word) == b"00080007000600050004000300020001\n"
    assert format_coe(word.reshape(2, 4)).endswith(b"=\n0004000300020001,\n0008000700060005;\n")


GOOD_TEXT = {
    "plain": lines(WORDS),
    "no final newline": "\n".join(WORDS),
    "windows": "\ufeff" + lines(WORDS).upper().replace("\n", "\r\n") + "\r\n",
    "comments": "// 输出\n/* a\n b */"
    + "".join(f"{w} // 0x{i:08x}\n" for i, w in enumerate(WORDS)),
    "addresses": lines(f"@{i:X} {word}" for i, word in reversed([*enumerate(WORDS)])),
    "one address": "@00000000\n" + " ".join(WORDS),
    "slice of a memory": "@1000\n" + lines(WORDS[:5]) + "@1005\n" + lines(WORDS[5:]),
    "underscores": lines(f"{word[:16]}_{word[16:]}" for word in WORDS),
    "16-bit values": lines(f"{value:04x}" for value in VALUES),
    "16-bit with addresses": "@0\n" + lines(f"{value:04x}" for value in VALUES),
    "no leading zeros": lines(f"{value:x}" for value in VALUES),
    "C prefixes": ", ".join(f"0x{value:04X}" for value in VALUES),
    "sign-extended by printf": lines(f"{value & 0xFFFFFFFF:04x}" for value in SIGNED),
    "bytes": CASE.expected.tobytes().hex(" "),
    "bytes in a slice": "@1000\n" + CASE.expected.tobytes().hex("\n"),
    "32-bit words": lines(f"{word:08x}" for word in CASE.expected.ravel().view("<u4")),
    "C bytes": "{" + ", ".join(f"0x{byte:02x}" for byte in CASE.expected.tobytes()) + "};",
    "binary digits": lines(f"{int(word, 16):0128b}" for word in WORDS),
    "unsigned decimal": lines(VALUES),
    "a Python list": str(SIGNED),
    "decimal bus words": lines(int(word, 16) for word in WORDS),
    "signed 32-bit words": lines(CASE.expected.ravel().view("<i4")),
    "ModelSim, falling": lines(f"{i:3}: {word}" for i, word in reversed([*enumerate(WORDS)])),
    "ModelSim, hex": lines(f"{i:x}: {WORDS[i]} {WORDS[i + 1]}" for i in range(0, len(WORDS), 2)),
    "gdb": lines(f"0x{0x800 + 16 * i:x} <out+{16 * i}>:\t0x{w}" for i, w in enumerate(WORDS)),
    "CHW": lines(unpack_features(CASE.expected, 11).ravel()),
    "HWC": lines(
        f"{v & 0xFFFF:04x}"
        for v in unpack_features(CASE.expected, 11, layout="HWC").ravel().tolist()
    ),
}


@pytest.mark.parametrize("form", GOOD_TEXT)
@pytest.mark.parametrize("name", ["dump.hex", "dump.dat"])
def test_text_forms_pass(check, form, name):
    assert check(GOOD_TEXT[form], name).passed
    assert check(GOOD_TEXT[form].lstrip("\ufeff").encode("utf-16"), name).passed


@pytest.mark.parametrize("form", GOOD_TEXT)
def test_a_long_text_is_read_in_blocks(check, form, monkeypatch):
    monkeypatch.setattr(words, "BLOCK_BYTES", 150)
    assert check(GOOD_TEXT[form]).passed


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("DUMP.BIN", CASE.expected.tobytes()),
        ("dump", CASE.expected.tobytes()),
        ("dump.npy", npy(CASE.expected)),
        ("dump.npy", npy(np.asfortranarray(CASE.expected.astype(">i2")))),
        ("dump.npy", npy(CASE.expected.ravel().view(np.uint16))),
        ("dump.npy", npy(unpack_features(CASE.expected, 11))),
        ("dump.npy", npy(unpack_features(CASE.expected, 11)[None])),
        ("dump.npy", npy(unpack_features(CASE.expected, 11, layout="HWC"))),
        ("dump.npy", npy(unpack_features(CASE.expected, 11).astype(float))),
        ("dump.npy", npy(CASE.expected.astype(int))),
        ("dump.npy", npy(CASE.expected.ravel().view(np.uint32))),
    ],
    ids=range(11),
)
def test_binary_forms_pass(check, name, content):
    assert check(content, name).passed


@pytest.mark.parametrize(
    ("name", "content", "fault"),
    [
        ("d.hex", "", "empty"),
        ("d.hex", "// nothing\n", "empty"),
        ("d.bin", b"", "empty"),
        ("d.npy", b"", "empty"),
        ("d.hex", lines(WORDS[:-1]), "holds 184 of the output's 192 values"),
        ("d.hex", lines(WORDS)[:-5], "short"),
        ("d.hex", "@1\n" + lines(WORDS[1:]), "first missing one is at byte offset 0x0"),
        ("d.hex", "@1\n" + lines(WORDS), "if the output starts at one, give --offset"),
        ("d.bin", CASE.expected.tobytes()[:-1], "short"),
        ("d.bin", CASE.expected.tobytes() + b"\0", "too long"),
        ("d.hex", lines(WORDS * 2), "too long"),
        ("d.hex", lines([WORDS[0][:-1] + "x", *WORDS[1:]]), "1 values hold X or Z"),
        ("d.hex", lines([*WORDS[:-1], "Z" + WORDS[-1][1:]]), "all in unused lanes"),
        ("d.hex", lines(["0x00"] * len(VALUES)), "192 values hold X or Z"),
        ("d.hex", lines(["U" * 32, *WORDS[1:]]), "8 values hold X or Z"),
        ("d.txt", lines([*SIGNED[:5], "x", *SIGNED[6:]]), "1 values hold X or Z"),
        ("d.txt", lines(SIGNED[:-1]), "holds 191 of"),
        ("transcript", lines(f"# {word}" for word in WORDS[:-1]), "holds 184 of"),
        ("d.txt", lines(f"{i}: {w}" for i, w in enumerate(WORDS) if i != 2), "offset 0x20"),
    ],
    ids=range(19),
)
def test_incomplete_dumps_fail(check, name, content, fault):
    verdict = check(content, name)
    assert not verdict.passed
    assert fault in verdict.faults[0]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("d.hex", "/* a\nb */ 00a1\n-123\n", "line 3: '-123' is not a hex number"),
        ("d.hex", "@\n0001", "line 1: '@' is not an address"),
        ("d.hex", "@0 xxxx @0\n" + lines(f"{value:04x}" for value in VALUES), "@0 twice"),
        ("d.hex", lines([*WORDS, "/*", *WORDS]), "never closed"),
        ("d.txt", lines([-1, 2.5]), "line 2: '2.5' is not a whole number"),
        ("d.hex", "00@1", "not a hex number"),
        ("d.hex", "0" * 300, "wider than a bus word"),
        ("d.hex", lines([WORDS[0], WORDS[1] + WORDS[2]]), "line 2: .* wider than a bus word"),
        ("d.npy", npy(CASE.expected / 1024), "dtype float64"),
        ("d.npy", npy(CASE.expected)[:-2], "not a whole .npy file"),
        ("d.npy", npy(np.array([{}])), "not a whole .npy file"),
        ("d.npy", npy(CASE.expected.reshape(2, 96)), r"shape \(2, 96\)"),
    ],
    ids=range(12),
)
def test_unreadable_dumps_name_the_cause(check, name, content, message):
    with pytest.raises(InputError, match=message):
        check(content, name)


def test_offset_finds_the_output_in_a_larger_dump(check):
    memory = ["x" * 32] * 3 + WORDS + ["x" * 32]
    assert check(lines(memory), offset=48).passed
    assert check("@10\n" + lines(memory), offset=48 + 0x100).passed
    assert check(bytes(48) + CASE.expected.tobytes() + bytes(16), "d.bin", offset=48).passed
    assert not check(lines(memory), offset=32).passed


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("dumps") / "dump.hex"


@given(st.sampled_from(LANE_COUNTS), st.integers(1, 5), st.sampled_from(["i1", "i2", "u4", "i8"]))
def test_round_trip(scratch, lanes, count, dtype):
    lanes = min(lanes, 128 // np.dtype(dtype).itemsize)
    octets = np.random.default_rng(count).bytes(count * lanes * np.dtype(dtype).itemsize)
    buffer = np.frombuffer(octets, dtype).reshape(count, lanes)
    scratch.write_bytes(format_hex(buffer))
    memory = read_buffer(scratch, lanes, count, dtype)
    assert np.array_equal(memory.values, buffer.ravel())
    assert memory.fits and not memory.unknown.any()


PIECES = [*"0019afxz@_ ,\n\r/*-g\0:.#;", "0x", "//", "/*", "*/", "ffff", "0" * 127, "@ffffffffffff"]
DIGITS = [*"0019 \n\n-:@x.e", "9" * 20]


@settings(max_examples=600)
@given(
    (st.lists(st.sampled_from(PIECES)) | st.lists(st.sampled_from(DIGITS))).map("".join),
    st.none() | st.integers(0, 99).map(lambda word: 16 * word),
)
def test_any_text_is_read_or_refused(scratch, text, offset):
    scratch.write_bytes(text.encode())
    with contextlib.suppress(InputError):
        assert not read_dump(scratch, CASE, offset).is_right


@given(st.integers(0, len(WORDS) * 33 - 1), st.sampled_from("05fxz@/g:#"))
def test_no_changed_digit_passes(scratch, place, character):
    text = lines(WORDS)
    changed = text[:place] + character + text[place + 1 :]
    scratch.write_bytes(changed.encode())
    with contextlib.suppress(InputError):
        memory = read_buffer(scratch, 8, len(WORDS))
        flawed = not memory.fits or memory.unknown.any() or memory.values.tolist() != SIGNED
        assert flawed == (changed.rstrip("#\n") != text.rstrip())


TOOLS = Path(__file__).parents[1] / "data/dumps"


@pytest.mark.parametrize("path", sorted(TOOLS.glob("*.*")), ids=lambda path: path.name)
def test_each_tool_s_dump_passes_and_fails_when_changed(path, tmp_path):
    case = convsim.read_case(TOOLS / "case")
    assert judge(read_dump(path, case)).passed
    encoding = "utf-16" if "16" in path.name else "ascii"
    text = path.read_text(encoding)
    first = next(t for t in ("1db3", "1DB3", "b3 1d", "7603", "7.603", "4190117299") if t in text)
    wrong = text.replace(first, first[:-1] + "4", 1)
    (tmp_path / path.name).write_text(wrong, encoding)
    verdict = judge(read_dump(tmp_path / path.name, case))
    assert (verdict.mismatches, verdict.faults) == (1, ())


def test_a_dump_is_right_whatever_its_unused_lanes_hold(tmp_path):
    output = CASE.expected.copy()
    output[-1, ..., 3:] = 0
    output.tofile(tmp_path / "d.bin")
    assert read_dump(tmp_path / "d.bin", CASE).is_right
    (output ^ 1).tofile(tmp_path / "d.bin")
    assert not read_dump(tmp_path / "d.bin", CASE).is_right


def test_a_cube_is_read_in_the_layout_that_fits(tmp_path):
    case, path = generate_case("cube", Layer(chin=3, hin=16, win=16, chout=16)), tmp_path / "d.npy"
    for layout in ("CHW", "HWC"):
        tensor = unpack_features(case.expected, 16, layout=layout)
        np.save(path, tensor)
        assert read_dump(path, case).is_right
        tensor[1, 2, 3] ^= 1
        np.save(path, tensor)
        assert judge(read_dump(path, case)).mismatches == 1


def test_a_tensor_that_a_wrong_core_could_have_left_is_called_ambiguous(tmp_path):
    case, path = generate_case("cube", Layer(chin=3, hin=8, win=8, chout=8)), tmp_path / "d.npy"
    np.save(path, unpack_features(case.expected, 8)[None])
    with pytest.raises(InputError, match="right if read as CHW, and wrong if read as packed"):
        read_dump(path, case)
    assert read_dump(path, case, form="CHW").is_right
    assert judge(read_dump(path, case, form="packed")).mistakes[0].kind == "never_packed"


def test_digits_that_fit_two_radixes_pass_only_on_enough_evidence(tmp_path):
    def case_of(values):
        layer = Layer(
            chin=1,
            hin=1,
            win=len(values),
            chout=1,
            kx=1,
            ky=1,
            lanes=1,
            w_precision=0,
            out_precision=12,
        )
        features = np.array(values, np.int16).reshape(layer.in_shape)
        return convsim.make_case("case", layer, features, np.ones((1,) * 5, np.int16))

    (path := tmp_path / "d.txt").write_text("10 21 32 43")
    assert read_dump(path, case_of([10, 21, 32, 43])).is_right
    assert read_dump(path, case_of([16, 33, 50, 67])).is_right
    assert not read_dump(path, case_of([10, 21, 50, 67])).is_right
    path.write_text("10 1")
    with pytest.raises(InputError, match="--form hex or --form decimal"):
        read_dump(path, case_of([16, 1]))


@pytest.mark.parametrize(
    "ip",
    ["float-conv", "pool", Path(__file__).parents[2] / "examples/cores/int8.py"],
    ids=["float", "pool", "int8"],
)
def test_any_core_s_dumps_are_read(tmp_path, ip):
    case = next(case for case in convsim.default_suite(ip=ip) if case.layer.outputs > 50)
    (folder,) = convsim.write_cases([case], tmp_path / "set")
    np.savetxt(tmp_path / "d.txt", case.expected.ravel())
    np.save(tmp_path / "d.npy", case.expected)
    for path in (*folder.glob("expected.*"), tmp_path / "d.txt", tmp_path / "d.npy"):
        assert read_dump(path, case).is_right
    assert not read_dump(folder / "out_before.hex", case).is_right


@pytest.mark.parametrize(
    ("heading", "row"),
    [
        ("", lambda n, word: "".join(f"{8 * n + i} {v}\n" for i, v in enumerate(word))),
        ("", lambda n, word: f"{n:11} {word[::-1].astype('>i2').tobytes().hex()}\n"),
        ("", lambda n, word: f"{16 * n:06x} {word.astype('>i2').tobytes().hex(' ', 2)}\n"),
        (",0,1,2,3,4,5,6,7\r\n", lambda n, word: f"{n},{','.join(map(str, word))}\r\n"),
    ],
    ids=["index", "fdisplay", "od", "pandas"],
)
def test_a_column_of_indices_or_addresses_is_no_data(tmp_path, heading, row):
    case, path = generate_case("a", Layer(chin=3, hin=5, win=6, chout=9)), tmp_path / "d.txt"

    def verdict(words, places):
        path.write_bytes((heading + "".join(map(row, places, words))).encode())
        return judge(read_dump(path, case))

    words = case.expected.reshape(-1, 8).copy()
    assert verdict(words, range(60)).passed
    assert not verdict(words, [1, 0, *range(2, 60)]).passed
    words[7, 3] ^= 1
    assert verdict(words, range(60)).mismatches == 1


def test_an_archive_of_arrays_is_refused(tmp_path):
    case = generate_case("a", Layer(chin=3, hin=5, win=6, chout=9))
    np.savez(tmp_path / "d.npz", out=case.expected)
    with pytest.raises(InputError, match=r"numpy\.save"):
        read_dump(tmp_path / "d.npz", case)


def xxd(values):
    data = values.tobytes()
    rows = (
        f"{at:08x}: {data[at : at + 16].hex(' ', 2)}  .a.1..." for at in range(0, len(data), 16)
    )
    return lines(rows).encode()


def transcript(values):
    shown = ["run -all", *format_hex(values).decode().split(), "** Note: $finish"]
    return lines(f"# {line}" for line in shown).encode()


@pytest.mark.parametrize(
    ("name", "saved"),
    [
        ("out.txt", xxd),
        ("transcript", transcript),
        ("out.bin", lambda values: values.astype("<i4").tobytes()),
        ("out.bin", lambda values: values.astype("<i8").tobytes()),
    ],
)
def test_listings_and_widened_binaries_pass_only_when_right(tmp_path, name, saved):
    wrong = CASE.expected.copy()
    wrong[0, 1, 2, 3] += 1
    for values, mismatches in ((CASE.expected, 0), (wrong, 1)):
        (tmp_path / name).write_bytes(saved(values))
        verdict = judge(read_dump(tmp_path / name, CASE))
        assert (verdict.faults, verdict.mismatches) == ((), mismatches)


def plain_hex(per_line):
    return lambda values: (values.tobytes().hex("\n", -per_line) + "\n").encode()


def hexdump(values):
    halves = values.tobytes().hex(" ").encode()
    rows = (halves[at : at + 47] for at in range(0, len(halves), 48))
    return b"".join(b"%08x  %s %s  |.a..|\n" % (16 * n, r[:23], r[23:]) for n, r in enumerate(rows))


def xxd(group, step):
    """With a step of -1, as `xxd -e`."""

    def row(octets):
        groups = (octets[at : at + group][::step].hex() for at in range(0, len(octets), group))
        shown = "".join(chr(byte) if 32 <= byte < 127 else "." for byte in octets)
        return f"{' '.join(groups)}  {shown}"

    def saved(values):
        words = values.reshape(-1, 8)
        return lines(f"{16 * n:08x}: {row(w.tobytes())}" for n, w in enumerate(words)).encode()

    return saved


def od(values):
    """As `od -v -tx2 -w20`, whose last row is not full."""
    flat = values.ravel().view("<u2")
    rows = (" ".join(f"{v:04x}" for v in flat[at : at + 10]) for at in range(0, flat.size, 10))
    return lines(
        [*(f"{20 * n:07o} {r}" for n, r in enumerate(rows)), f"{flat.nbytes:07o}"]
    ).encode()


def shown(line):
    """ModelSim's transcript of a $display for each bus word."""

    def saved(values):
        words = format_hex(values).decode().split()
        printed = ["Start time: 10:11:12", *map(line.format, range(99), words), "Errors: 0"]
        return ("run -all\n" + lines(f"# {text}" for text in printed)).encode()

    return saved


@pytest.mark.parametrize(
    ("name", "saved"),
    [
        ("out.txt", plain_hex(30)),  # xxd -p
        ("out.hex", plain_hex(10**6)),  # bytes.hex()
        ("transcript", shown("{0:11} {1}")),
        ("transcript", shown("{0}: {1}")),
        ("out.txt", hexdump),
        *(("out.txt", xxd(group, step)) for group in (2, 4) for step in (1, -1)),
        ("out.txt", od),
        ("transcript", shown("out[{0}] = 0x{1}")),
        ("out.txt", lambda v: lines(f"out[{i}] = {x}" for i, x in enumerate(v.flat)).encode()),
        ("out.bin", lambda values: values.view("<u2").astype("<u4").tobytes()),
        ("out.bin", lambda values: values.astype("<f4").tobytes()),
        ("out.bin", lambda values: values.astype("<f8").tobytes()),
    ],
)
def test_more_listings_pass_only_when_right(tmp_path, name, saved):
    test_listings_and_widened_binaries_pass_only_when_right(tmp_path, name, saved)
    for wrong in (CASE.expected.byteswap(), CASE.expected[..., ::-1].copy()):
        (tmp_path / name).write_bytes(saved(wrong))
        assert not read_dump(tmp_path / name, CASE).is_right


@pytest.mark.parametrize("per_line", [2, 4, 16])
def test_bytes_in_order_that_look_like_words_are_called_ambiguous(check, per_line):
    text = plain_hex(per_line)(CASE.expected)
    with pytest.raises(InputError, match="right if read as bytes, and wrong if read as hex"):
        check(text)
    assert check(text, form="bytes").passed
    assert check(text, form="hex").mistakes[0].kind == "reversed_bytes"


def test_a_wider_plain_tensor_of_the_buffer_s_size_is_called_ambiguous(tmp_path):
    case, path = generate_case("a", Layer(chin=3, hin=5, win=4, chout=4)), tmp_path / "d.bin"
    unpack_features(case.expected, 4).astype("<i4").tofile(path)
    with pytest.raises(InputError, match="right if read as CHW, and wrong if read as packed"):
        read_dump(path, case)
    assert read_dump(path, case, form="CHW").is_right


def test_right_values_in_comments_do_not_stand_for_a_short_dump(check):
    assert not check(lines(f"# {word}" for word in WORDS) + lines(WORDS[:5])).passed
