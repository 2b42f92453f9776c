"""No two types have the same name in the same namespace.

Neither the compiler nor the linker reports such a pair. The linker keeps one copy of each template
that uses the name, such as std::vector's, so a build that inlines less may corrupt its memory.
"""

import re
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parents[1]
DEFINITION = r"(?:struct|class|enum class|enum) (?:alignas\(.*\) )?(\w+)(?: final)? (?::[^;]*)?\{"


def types_in(file):
    """The full names of the types that a file defines outside anonymous namespaces."""
    namespaces = []
    for line in file.read_text().splitlines():
        if opened := re.fullmatch(r"namespace ?([\w:]*) \{", line):
            namespaces.append(opened[1])
        elif line.startswith("}  // namespace"):
            namespaces.pop()
        elif (defined := re.match(DEFINITION, line)) and "" not in namespaces:
            yield "::".join([*namespaces, defined[1]])


def test_each_type_is_defined_once():
    files = defaultdict(set)
    for folder in ["apps", "bindings", "include", "src"]:
        for file in (ROOT / folder).rglob("*"):
            if file.suffix in {".cpp", ".hpp", ".cu", ".cuh"}:
                for name in types_in(file):
                    files[name].add(str(file.relative_to(ROOT)))
    assert "conebeam::Grid" in files
    assert not {name: places for name, places in files.items() if len(places) > 1}
