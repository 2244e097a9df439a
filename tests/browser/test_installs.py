import subprocess
import sys
import zipfile

from playwright.sync_api import expect

from nantonac.core.paths import BUNDLE_DIRECTORY
from tests.browser.drivers import open_menu_page, read_item_names


def test_wheel_serves_from_any_directory(new_server, open_page, tmp_path):
    build_command = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build_command, cwd=BUNDLE_DIRECTORY, check=True, capture_output=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    server = new_server(env={"PYTHONPATH": str(tmp_path / "site")})
    command = [
        sys.executable,
        "-c",
        "from nantonac.core.paths import BUNDLE_DIRECTORY as d; print(d)",
    ]
    bundle_directory = subprocess.check_output(
        command, env=server.env, cwd=server.data_directory, text=True
    )
    assert bundle_directory.strip() == str(tmp_path / "site" / "nantonac" / "_bundle")

    page = open_page(server.url)
    assert len(read_item_names(page)) == 10
    expect(page.locator(".primary")).to_have_css("background-color", "rgb(194, 64, 42)")
    open_menu_page(page, "Papers")
    page.locator("summary", has_text="Figures 2 and 3").press("Enter")
    expect(page.locator("[data-testid=stVegaLiteChart]").first).to_be_visible()


def test_streamlit_run_serves_app_and_prints_key(new_server, open_page):
    server = new_server(
        program=("streamlit", "run", str(BUNDLE_DIRECTORY / "app.py"), "--server.port")
    )
    assert len(read_item_names(open_page(server.url))) == 10
    assert server.key
