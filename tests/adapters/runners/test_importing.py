import sys

import pytest

from oncegate.adapters.runners import importing
from oncegate.domain.jobs.targets import Python
from oncegate.domain.runs.executions import Status


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Makes a folder of modules, in a process that afterwards forgets them."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    monkeypatch.setattr(importing, "_folders", [])
    monkeypatch.setattr(importing, "_added", [])

    def folder(name, files):
        for path, source in files.items():
            (tmp_path / name / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name / path).write_text(source)
        return str(tmp_path / name)

    yield folder
    for name in [name for name in sys.modules if name.startswith("shop")]:
        del sys.modules[name]


def returning(text):
    return f"def run(): return {text!r}"


def test_a_function_is_imported_from_the_jobs_folder(perform, folder):
    tasks = "from shop_help import run\nasync def report(day): return run() + day"
    files = {"shop/__init__.py": "", "shop/tasks.py": tasks, "shop_help.py": returning("on ")}
    assert perform(Python("shop.tasks:report", folder("a", files)), day="friday")[1] == "on friday"


def test_an_installed_module_needs_no_file_in_the_folder(perform, folder):
    assert perform(Python("json:dumps", folder("a", {"jobs.toml": ""})), obj=1)[1] == "1"


@pytest.mark.parametrize(
    ("name", "files", "cause"),
    [
        ("shop:run", {"other.py": ""}, "There is no module shop"),
        ("shop:run", {"shop.py": ""}, "has no attribute 'run'"),
        ("shop:run", {"shop.py": "run = 1"}, "shop:run is not a function"),
        ("shop:run", {"shop.py": "def ("}, "SyntaxError"),
        ("shop:run", {"shop.py": "raise SystemExit"}, "SystemExit"),
        ("shop:run", {}, "does not exist"),
        ("json:dumps", {"json.py": returning("mine")}, "the module json from both"),
    ],
)
def test_what_cannot_be_imported_says_why(perform, folder, name, files, cause):
    outcome, _ = perform(Python(name, folder("a", files)))
    assert outcome.status is Status.FAILED
    assert cause in outcome.reason


def test_a_module_that_appears_later_is_found(perform, folder):
    target = Python("shop:run", folder("a", {"jobs.toml": ""}))
    assert perform(target)[0].status is Status.FAILED
    folder("a", {"shop.py": returning("a")})
    assert perform(target)[1] == "a"


@pytest.mark.parametrize("module", ["shop", "shop.tasks"])
def test_one_name_in_two_folders_never_runs_the_wrong_one(perform, folder, module):
    file = module.replace(".", "/") + ".py"
    a, b = (Python(f"{module}:run", folder(name, {file: returning(name)})) for name in "ab")
    assert perform(a)[1] == "a"
    assert f"the module {module} from both" in perform(b)[0].reason
    assert perform(a)[1] == "a"


def test_a_job_does_not_borrow_another_folders_module(perform, folder):
    assert perform(Python("shop:run", folder("a", {"shop.py": returning("a")})))[1] == "a"
    assert perform(Python("shop:run", folder("b", {"jobs.toml": ""})))[0].status is Status.FAILED


def test_a_shared_name_matters_only_once_it_is_imported(perform, folder):
    source = "def run(helped):\n if helped: import shop_help\n return __name__"
    a, b = (
        Python(f"shop_{name}:run", folder(name, {f"shop_{name}.py": source, "shop_help.py": ""}))
        for name in "ab"
    )
    assert [perform(a, helped=False)[1], perform(b, helped=False)[1]] == ["shop_a", "shop_b"]
    assert "the module shop_help from both" in perform(a, helped=True)[0].reason
