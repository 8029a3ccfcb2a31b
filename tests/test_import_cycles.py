"""import-linter compares sibling packages, and those of `entrypoints` do depend on each other."""

from graphlib import TopologicalSorter

import grimp


def test_no_modules_import_each_other_in_a_circle():
    graph = grimp.build_graph("oncegate", cache_dir=None)
    imports = {each: graph.find_modules_directly_imported_by(each) for each in graph.modules}
    assert "oncegate.entrypoints.runtime" in TopologicalSorter(imports).static_order()
