"""The viewer's page, in Chromium."""

import base64
import contextlib
import io
import re
import shlex
import shutil

import numpy as np
import pytest
from PIL import Image
from served import Served

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=60_000)

CYLINDER = "--rotate 90 --source-axis 308.7 --source-detector 457.7 --pixel 0.74052 --step -1"
Z, Y, X = np.indices((16, 20, 24), np.float32)
RAMP = X + 100 * Y + 10_000 * Z  # Each value tells its voxel.


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("there is no chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def view(conebeam, browser, tmp_path):
    """Opens the page. It must raise no error, and ask nothing of any other server."""
    faults = []
    with contextlib.ExitStack() as stack:

        def open_page(*arguments):
            served = stack.enter_context(Served(conebeam, *arguments, cwd=tmp_path))
            page = stack.enter_context(browser.new_page(viewport={"width": 1200, "height": 800}))
            page.on("pageerror", faults.append)
            page.on("request", lambda r: r.url.startswith(served.address) or faults.append(r.url))
            page.goto(served.address)
            settle(page)
            return page

        yield open_page
    assert faults == []


def settle(page):
    expect(page.locator(".pane p", has_text="Loading")).to_have_count(0)
    expect(page.locator(".pane").first).to_have_attribute("aria-busy", "false")
    expect(page.locator("[aria-busy=true]")).to_have_count(0)


def hover(page, x, y):
    """The voxel and the last value that the page gives for a pixel of the window."""
    page.mouse.move(x, y)
    text = page.inner_text("#readout")
    voxel = re.match(r"voxel (\d+), (\d+), (\d+)", text).groups()
    return tuple(map(int, voxel)), float(re.search(r"(\S+)(?: /mm)?$", text)[1])


def drag(page, start, end, **how):
    page.mouse.move(*start)
    page.mouse.down(**how)
    page.mouse.move(*end)
    page.mouse.up(**how)
    settle(page)


def canvas_of(page):
    """The first pane's colours, and its corner in the window."""
    canvas = page.locator(".pane canvas").first
    png = base64.b64decode(canvas.evaluate("canvas => canvas.toDataURL()").split(",")[1])
    box = canvas.bounding_box()
    return np.array(Image.open(io.BytesIO(png))), (box["x"], box["y"])


def test_moving_the_axis_shows_the_commands_slice(conebeam, view, data, tmp_path):
    scan = [data / "cylinder-benchtop/projections", *CYLINDER.split()]
    page = view(*scan)
    for _ in range(3):  # Voxels are then large enough to be drawn as squares.
        page.keyboard.press("+")
    expect(page.locator("#width")).not_to_be_empty()
    page.fill("#level", "0.015")
    page.fill("#width", "0.05")
    page.press("#width", "Enter")
    settle(page)
    first, _ = canvas_of(page)

    page.locator("#axis-column-slider").fill("89.5")
    expect(page.locator("#command")).to_contain_text("--axis-column 89.5")
    settle(page)
    conebeam("fdk", *scan, "--axis-column", 89.5, "-o", "v.npy", cwd=tmp_path)
    volume = np.load(tmp_path / "v.npy")
    picture, (left, top) = canvas_of(page)
    assert np.mean(picture != first) > 0.3
    greys = []
    for x, y in np.random.default_rng(1).integers(120, 620, (25, 2)).tolist():
        (i, j, k), value = hover(page, x, y)
        assert value == pytest.approx(volume[k, j, i], rel=1e-3, abs=1e-6)
        # The pointer is at a pixel's corner, so the voxel is that of one of four pixels.
        around = picture[round(y - top) - 1 :, round(x - left) - 1 :][:2, :2, 0]
        greys.append(abs(around - np.clip((value + 0.01) / 0.05 * 255, 0, 255)).min())
    assert max(greys) < 1.5


def test_auto_then_compare_then_the_whole_job(conebeam, view, data, tmp_path):
    page = view(data / "cylinder-benchtop/projections", *CYLINDER.split(), "--crop", "0,70,175,36")
    page.keyboard.press("a")
    expect(page.locator("#rings")).to_be_checked()
    assert float(page.input_value("#axis-column")) == pytest.approx(88.05, abs=0.3)
    page.keyboard.press("s")
    settle(page)
    page.mouse.move(400, 400)
    expect(page.locator("#readout")).to_contain_text(re.compile("before .* after"))

    page.fill("#output", "page.npy")
    page.get_by_role("button", name="Reconstruct").click()
    expect(page.locator(".pinned .done")).to_contain_text("page.npy")
    page.fill("#output", "shell.npy")
    expect(page.locator("#command")).to_contain_text("shell.npy")
    conebeam(*shlex.split(page.inner_text("#command"))[1:], cwd=tmp_path)
    np.testing.assert_array_equal(np.load(tmp_path / "page.npy"), np.load(tmp_path / "shell.npy"))

    page.fill("#cutoff", "7")
    page.press("#cutoff", "Enter")
    expect(page.locator(".pane.failed")).to_contain_text("--cutoff")
    page.get_by_role("button", name="Revert").click()
    for tab, text in [("Views", "Sinogram of row"), ("Flats", "throughout"), ("Info", "full scan")]:
        page.get_by_role("button", name=tab).click()
        expect(page.locator("#stages")).to_contain_text(text)


def test_made_up_lengths_are_no_mm_and_a_split_stays_in_place(view, data):
    page = view(data / "tooth-parallel/tooth.h5", "--bin", "4,1")
    expect(page.locator(".pane h3")).to_contain_text("units from the middle")
    page.get_by_text("All other options").click()
    page.get_by_text("Grid", exact=True).click()
    page.fill("#center", "50,0,0")
    page.press("#center", "Enter")
    page.reload()
    expect(page.locator("#command")).to_contain_text("--center 50,0,0")
    page.keyboard.press("s")
    settle(page)
    page.mouse.move(400, 400)
    # Both sides show the same place, so their values agree.
    same = re.compile(r"before (0\.0*[1-9]\d)\d* /unit\s+after \1\d* /unit")
    expect(page.locator("#readout")).to_contain_text(same)


def test_a_volumes_planes_are_linked_and_measured(view, tmp_path):
    np.save(tmp_path / "v.npy", RAMP)
    page = view("v.npy")
    (i, j, k), value = hover(page, 150, 300)
    assert value == RAMP[k, j, i]
    drag(page, (150, 300), (150, 300))
    expect(page.locator(".pane h3")).to_have_text([f"z = {k}", f"y = {j}", f"x = {i}"])
    low, high = hover(page, 670, 300), hover(page, 670, 150)
    assert low[0][1] == j
    assert low[0][2] < high[0][2]
    page.keyboard.press("ArrowUp")
    settle(page)
    assert hover(page, 150, 300) == ((i, j, k + 1), RAMP[k + 1, j, i])

    page.keyboard.press("r")
    (right, bottom, _), _ = hover(page, 300, 480)
    drag(page, (150, 300), (300, 480))
    region = RAMP[k + 1, j : bottom + 1, i : right + 1]
    expect(page.locator("#measures")).to_contain_text(f"Voxels{region.size},")
    figures = page.locator("#measures dd").all_inner_texts()
    assert [*map(float, figures[:2])] == pytest.approx([region.mean(), region.std(ddof=1)], 1e-4)
    drag(page, (2, 60), (8, 120))
    expect(page.locator("#measures")).to_contain_text("no voxels")
    page.keyboard.press("l")
    drag(page, (150, 300), (300, 300))
    ends = f"{RAMP[k + 1, j, i]:.0f} to {RAMP[k + 1, j, right]:.0f}"
    expect(page.locator("#measures")).to_contain_text(ends)

    page.keyboard.press("m")
    expect(page.locator(".pane h3").first).to_have_text("Greatest along z")
    assert hover(page, 150, 300)[1] == RAMP[-1, j, i]


def test_two_volumes_with_phases(view, tmp_path):
    np.save(tmp_path / "a.npy", [RAMP + phase for phase in range(3)])
    np.save(tmp_path / "b.npy", RAMP - 7)
    page = view("a.npy", "b.npy")
    expect(page.locator(".pane")).to_have_count(6)
    page.keyboard.press("3")
    settle(page)
    assert hover(page, 150, 300)[1] == 7
    page.keyboard.press("Space")
    expect(page.locator("#readout")).to_contain_text("difference 9")
    page.fill("#level", "1.")
    expect(page.locator("#readout")).to_contain_text("difference 7")
    expect(page.locator("#readout")).to_contain_text("difference 8")
    expect(page.locator("#level")).to_have_value("1.")


def test_names_stay_text(view, tmp_path):
    name = "<img src=x onerror=alert(1)><b>.npy"
    np.save(tmp_path / name, RAMP)
    page = view(name)
    expect(page.locator("#name")).to_have_text(name)
    (tmp_path / name).write_bytes(b"cut short")
    page.keyboard.press("ArrowUp")
    expect(page.locator(".pane.failed")).to_contain_text(name)
    expect(page.locator("img, b")).to_have_count(1)  # The logo.


def test_a_box_that_is_drawn_becomes_the_jobs_region(conebeam, view, tmp_path):
    conebeam("simulate", "-o", tmp_path / "scan", "--views", 60, "--detector", 64)
    page = view("scan")
    corners = [(300, 300), (500, 420)]
    voxels = np.array([hover(page, *corner)[0][:2] for corner in corners])
    page.keyboard.press("b")
    drag(page, *corners)
    expect(page.locator("#command")).to_contain_text("--box")
    page.get_by_role("button", name="First slice").click()
    expect(page.locator("#command")).to_contain_text(",0,64")
    settle(page)
    words = shlex.split(page.inner_text("#command"))
    box = np.array(words[words.index("--box") + 1].split(","), float)
    assert box[:4] == pytest.approx(2 * (voxels.T.ravel() - 31.5), abs=1.1)
    conebeam(*words[1:], cwd=tmp_path)
