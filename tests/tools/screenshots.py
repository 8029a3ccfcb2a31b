"""Pictures of every page of the console, to look at: `make screenshots`."""

import argparse
import tempfile
from itertools import product
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from tests.e2e.test_console import CHROMIUM, LAYOUT, OFFLINE, PATIENCE, visit
from tests.support import console_pages

FOLDER = Path("build/screenshots")
SCREENS = {360: 800, 961: 900, 1440: 900}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="*", help="names such as overview; by default, all")
    parser.add_argument("--language", choices=["en", "zh_CN"])
    options = parser.parse_args()
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)
        for language in [options.language] if options.language else ["en", "zh_CN"]:
            with tempfile.TemporaryDirectory() as folder:
                home = Path(folder, "home")
                with console_pages.prepared(home) as ids, visit(browser, home) as page:
                    for name in console_pages.stops(page, ids, language):
                        if name in (options.pages or [name]):
                            photograph(page, f"{name}.{language}")
    pictures = (f'<img src="{f.name}" title="{f.stem}">' for f in sorted(FOLDER.glob("*.png")))
    style = "<style>img { zoom: 0.4; margin: 16px; vertical-align: top }</style>"
    (FOLDER / "index.html").write_text("\n".join([style, *pictures]))
    print(f"Open {FOLDER / 'index.html'}")


def photograph(page, name):
    whole = not page.locator("dialog:modal").count()
    for (width, height), theme in product(SCREENS.items(), ("light", "dark")):
        page.set_viewport_size({"width": width, "height": height})
        page.emulate_media(color_scheme=theme)
        page.screenshot(path=FOLDER / f"{name}.{width}.{theme}.png", full_page=whole)
        for fault in page.evaluate(LAYOUT) if theme == "light" else ():
            print(f"{name} at {width}: {fault}")
        if name.startswith("overview") and page.locator(".menu").is_visible():
            page.click(".menu")
            page.screenshot(path=FOLDER / f"{name}.{width}.{theme}.menu.png")
            page.keyboard.press("Escape")


if __name__ == "__main__":
    main()
