import subprocess
import sys

WITHOUT_IO = {"ahocorasick_rs", "msgspec", "typing_extensions"}  # They compute, and do no I/O.
PROBE = """
import importlib, pkgutil, sys, sysconfig
sysconfig.get_config_vars()  # Loads a standard module whose name depends on the platform.
before = set(sys.modules)
for layer in ("domain", "ports", "usecases"):
    package = importlib.import_module(f"oncegate.{layer}")
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        importlib.import_module(module.name)
print(*set(sys.modules) - before)
"""


def test_the_inner_layers_load_only_each_other_and_the_standard_library():
    loaded = subprocess.check_output([sys.executable, "-c", PROBE], text=True).split()
    assert "oncegate.usecases.runs.triggers" in loaded
    outside = {name.split(".")[0] for name in loaded} - sys.stdlib_module_names
    assert outside - WITHOUT_IO == {"oncegate"}
    layers = {name.split(".")[1] for name in loaded if name.startswith("oncegate.")}
    assert layers == {"domain", "ports", "usecases"}
