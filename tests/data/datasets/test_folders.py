import json

import numpy as np
import pytest
from PIL import Image
from support.datasets import Prepared, interface, refusal, tensor

MODEL = interface(tensor(1, 2))
PICTURES = interface(tensor(1, 2, 4, 3))


def fill(root, contents):
    for name, content in contents.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Image.Image):
            content.save(path)
        elif isinstance(content, np.ndarray):
            np.save(path, content)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def mlperf(root, rows):
    return fill(
        root, {"y_labels.csv": rows, "a.bin": b"\x01\xff", "b c.bin": b"\x03\x04", "a.wav": ""}
    )


def classes(root, names):
    return fill(root, {f"{name}/{n}.npy": np.int8([n, n]) for name in names for n in range(2)})


@pytest.mark.parametrize(
    "rows",
    [
        "a.bin,3,2\nb c.bin,3,0\n",
        "\ufeffa.bin, 3, 2\r\n\r\nb c.bin, 3, 0",
        'My list\nfile;classes;label\n"a.bin";3;2;;\n;;\n"b c.bin";3.0;0\n',
        "a.bin\t3E+00\t2\rb c.bin\t3\t0\r",
    ],
)
def test_lists_as_people_save_them(tmp_path, rows):
    found = Prepared(tmp_path / "out", MODEL, path=mlperf(tmp_path / "d", rows), dtype="int8")
    assert (found.rows, found.labels) == ([[1, -1], [3, 4]], [2, 0])


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("a.bin,3,3", "line 1: the label is 3, but the 3 classes"),
        ("a.bin,12,3", "12 classes, but the model's first output has 3"),
        ("a.bin,x,y\nb c.bin,3,0", "line 1: it reads [a.bin, x, y]"),
        ("a.bin,3,1\nb c.bin,3", "line 2"),
        ("NA,NA,NA\nb c.bin,3,0", "line 1: it reads [NA, NA, NA]"),
        ("a.wav,,\nb c.bin,3,0", "line 1: it reads [a.wav]"),
        ("missing.bin,3,1", "missing.bin: there is no such file"),
        ("../d/a.bin,3,1", "outside the folder"),
        ("a.bin,3,1,2,0", "must be positive"),
        ("a.bin,3,1,4,1", "a window has 4 bytes, but the model's input (1, 2) takes 2"),
        ("a.bin,3,1".encode("utf-16"), "not UTF-8"),
        ("", "no samples"),
    ],
)
def test_bad_lists(tmp_path, rows, cause):
    assert cause in refusal(tmp_path / "o", MODEL, path=mlperf(tmp_path / "d", rows), dtype="int8")


def test_raw_bytes_are_never_guessed(tmp_path):
    path = mlperf(tmp_path / "mine", "a.bin,3,2")
    reason = refusal(tmp_path / "out", MODEL, path=path)
    assert "`dtype: int8`" in reason
    assert "`uint8_to_int8: true`" in reason
    assert Prepared(tmp_path / "out", MODEL, path=path, uint8_to_int8=True).rows == [[-127, 127]]


@pytest.mark.parametrize(
    ("task", "options", "wanted"),
    [
        ("kws01", {}, [1, -1]),
        ("ic01", {}, [-127, 127]),
        ("vww01", {}, [-127, 127]),
        ("ic01", {"dtype": "int8"}, [1, -1]),
        ("ic01", {"std": 10}, [0, 51]),
    ],
)
def test_a_task_folder_follows_mlperf_unless_configured(tmp_path, task, options, wanted):
    path = mlperf(tmp_path / task, "a.bin,3,2")
    assert Prepared(tmp_path / "out", MODEL, path=path, **options).rows == [wanted]


def test_signed_pixels_in_a_task_folder_are_refused(tmp_path):
    grey = np.random.default_rng(0).integers(-9, 9, 24, np.int8)
    path = fill(tmp_path / "ic01", {"y_labels.csv": "a.bin,3,0", "a.bin": grey.tobytes()})
    assert "look signed" in refusal(tmp_path / "out", PICTURES, path=path)


def test_windows_overlap_and_keep_their_real_values(tmp_path):
    frames = np.arange(8, dtype="<f4") + 0.1
    path = fill(tmp_path / "d", {"y_labels.csv": "a.bin,2,1,16,8", "a.bin": frames.tobytes()})
    model = interface(tensor(1, 4), tensor(1, 4), "FULLY_CONNECTED")
    found = Prepared(tmp_path / "out", model, path=path)
    assert found.inputs[0][0, :, 0].tolist() == [[0, 2, 4, 6], [4, 6, 8, 10], [8, 10, 12, 14]]
    assert np.load(found.folder / "original.npy")[0, 2, 0].tolist() == frames[4:].tolist()

    fill(path, {"y_labels.csv": "a.bin,2,1,16,8\nb.bin,2,0,16,8", "b.bin": frames[:6].tobytes()})
    assert "2 slices, but the first sample has 3" in refusal(tmp_path / "o", model, path=path)


def test_a_few_samples_cover_every_class(tmp_path):
    path = classes(tmp_path / "d", ["dog", "cat", "eel"])
    fill(path, {"cat/.DS_Store": "", "dog/Thumbs.db": "", "README.md": ""})
    found = Prepared(tmp_path / "out", MODEL, samples=4, path=path)
    assert (found.labels, found.summary.classes) == ([0, 1, 2, 0], ("cat", "dog", "eel"))
    assert "Ignored 1 other file(s): README.md." in found.summary.notes
    names = (found.folder / "names.jsonl").read_text().splitlines()
    assert json.loads(names[3]) == "cat/1.npy"


def test_class_order_is_configured_where_it_is_not_plain(tmp_path):
    out, path = tmp_path / "out", classes(tmp_path / "two", ["cat", "dog"])
    assert "2 classes, but the model's first output has 3" in refusal(out, MODEL, path=path)
    assert "'dog' is not in `classes`" in refusal(out, MODEL, path=path, classes=["cat", "a", "b"])
    autoencoder = interface(tensor(1, 4), tensor(1, 4), "FULLY_CONNECTED")
    assert "normal class first" in refusal(out, autoencoder, path=path)
    assert Prepared(out, MODEL, 2, path=path, classes=["dog", "eel", "cat"]).labels == [2, 0]


def test_numbered_folders(tmp_path):
    out, model = tmp_path / "out", interface(tensor(1, 2), tensor(1, 11))
    path = classes(tmp_path / "all", range(11))
    assert '`classes: ["0", "1", "2", ' in refusal(out, model, path=path)
    assert Prepared(out, model, 4, path=path, classes=list(range(11))).labels == [0, 1, 10, 2]
    assert Prepared(out, model, 2, path=classes(tmp_path / "some", [3, 7])).labels == [3, 7]


def test_a_link_to_a_parent_does_not_loop(tmp_path):
    path = classes(tmp_path / "d", "abc")
    (path / "a" / "up").symlink_to(path)
    assert "remove the link" in refusal(tmp_path / "out", MODEL, path=path)


def test_images_ask_for_every_conversion_at_once(tmp_path):
    path = fill(tmp_path / "d", {"a.PNG": Image.new("L", (8, 8), 200)})
    reason = refusal(tmp_path / "out", PICTURES, path=path)
    for part in ("8x8", "4x2", "`color: rgb`", "`resize: bilinear`", "`uint8_to_int8: true`"):
        assert part in reason
    options = {"color": "rgb", "resize": "bilinear", "uint8_to_int8": True}
    assert Prepared(tmp_path / "out", PICTURES, path=path, **options).rows == [[72] * 24]


def test_photos_are_turned_upright(tmp_path):
    upright = np.arange(24, dtype=np.uint8).reshape(2, 4, 3)
    exif = Image.Exif()
    exif[0x0112] = 6
    (tmp_path / "d").mkdir()
    Image.fromarray(np.rot90(upright)).save(tmp_path / "d" / "a.png", exif=exif)
    model = interface(tensor(1, 2, 4, 3, dtype="uint8"))
    assert Prepared(tmp_path / "out", model, path=tmp_path / "d").rows == [list(range(24))]


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"<html>", "a.png: the image cannot be read"), (Image.new("I;16", (4, 2)), "8 bits")],
)
def test_bad_images(tmp_path, content, cause):
    path = fill(tmp_path / "d", {"a.png": content})
    assert cause in refusal(tmp_path / "out", PICTURES, path=path, color="rgb", std=255)


def test_a_damaged_orientation_is_refused(tmp_path):
    (tmp_path / "d").mkdir()
    Image.new("RGB", (4, 2)).save(tmp_path / "d" / "a.webp", exif=b"Exif\0\0not a header")
    assert "cannot be read" in refusal(tmp_path / "out", PICTURES, path=tmp_path / "d", std=255)


FUNCTIONS = """
import numpy as np

def from_text(path):
    return np.array(path.read_text().split(), float)

def doubled(row):
    row *= 2
    return row[:2]

def every_line(path):
    for line in path.read_text().splitlines():
        yield np.array(line.split()[:2], float), int(line.split()[2])

def broken(path):
    return 1 / 0
"""


@pytest.mark.parametrize(
    ("path", "function"), [("d", "from_text"), ("x.npy", "doubled"), ("x.log", "every_line")]
)
def test_a_users_function(tmp_path, path, function):
    contents = {"d/1/a.txt": "1 2", "x.npy": np.array([[0.5, 1, 9]]), "x.log": "1 2 1"}
    fill(tmp_path, {"my prep.py": FUNCTIONS, **contents})
    preprocess = f"{tmp_path}/my prep.py:{function}"
    found = Prepared(tmp_path / "out", MODEL, path=tmp_path / path, preprocess=preprocess)
    assert found.rows == [[2, 4]]
    assert path == "x.npy" or found.labels == [1]


@pytest.mark.parametrize(
    ("function", "cause"),
    [("broken", "prep.py:16 (division by zero)"), ("absent", "defines no function absent")],
)
def test_a_users_mistake_is_located(tmp_path, function, cause):
    fill(tmp_path, {"prep.py": FUNCTIONS, "d/a.txt": ""})
    preprocess = f"{tmp_path}/prep.py:{function}"
    assert cause in refusal(tmp_path / "out", MODEL, path=tmp_path / "d", preprocess=preprocess)


def test_a_folder_that_macos_named_is_the_class_that_an_editor_names(tmp_path):
    for name in "tu\u0308r", "wand":
        (tmp_path / "data" / name).mkdir(parents=True)
        np.save(tmp_path / "data" / name / "0.npy", np.float32([1, 2, 3]))
    model, classes = interface(tensor(1, 3)), ["wand", "dach", "t\u00fcr"]
    assert Prepared(tmp_path / "out", model, path=tmp_path / "data", classes=classes).labels == [
        2,
        0,
    ]


def test_images_and_their_means_follow_a_model_whose_channels_are_first(tmp_path):
    pixels = np.arange(30, dtype=np.uint8).reshape(2, 5, 3)
    root = fill(tmp_path / "set", {f"{name}/0.png": Image.fromarray(pixels) for name in "abc"})
    model = interface(tensor(1, 3, 2, 5, dtype="float32"))
    prepared = Prepared(tmp_path / "out", model, path=root, mean=(0, 100, 200), std=2)
    wanted = ((pixels - np.array([0, 100, 200])) / 2).transpose(2, 0, 1)
    np.testing.assert_array_equal(prepared.inputs[0][0, 0, 0], wanted)


def test_raw_bytes_for_such_a_model_come_with_a_note_on_their_order(tmp_path):
    root = fill(tmp_path / "set", {f"{name}/0.bin": bytes(30) for name in "abc"})
    prepared = Prepared(tmp_path / "out", interface(tensor(1, 3, 2, 5)), path=root, dtype="int8")
    assert sum("with the channels first" in note for note in prepared.summary.notes) == 1
