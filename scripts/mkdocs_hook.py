"""Fills the manual's two reference pages from the code, while MkDocs builds it.

The commands are described by the program that CONEBEAM_BIN names, or else by build/bin/conebeam.
The Python package is described by its source, which need not be built.
"""

import ast
import html
import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
PACKAGE = ROOT / "bindings/python/conebeam"
# These modules come first, under these headings. The others follow under their own names.
HEADINGS = {
    "job": "Whole jobs",
    "scan": "Scans",
    "geometry": "Geometries and grids",
    "reconstruct": "FDK and the solvers",
    "projector": "Linear operators",
    "live": "During an acquisition",
    "peers": "Other toolkits",
    "volume": "Volumes",
    "filters": "Smoothing and vessels",
    "measures": "Measurements",
}


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    """MkDocs calls this with the text of each page."""
    writers = {"reference/commands.md": describe_commands, "reference/python.md": describe_package}
    writer = writers.get(page.file.src_uri)
    return "\n\n".join([markdown, *writer()]) if writer else markdown


def help_of(*command: str) -> str:
    program = os.environ.get("CONEBEAM_BIN", ROOT / "build/bin/conebeam")
    return subprocess.check_output([program, *command, "--help"], text=True)


def entries_of(section: str) -> list[tuple[str, str]]:
    """Return the names and meanings under one heading of a help text."""
    # A meaning starts in column 30, which is on the next line if the name reaches that far.
    entries = re.findall(r"(?m)^  (\S.{27}(?<= )|\S.*\n {30}|\S.*$)(.*)", section)
    return [(name.strip(), meaning) for name, meaning in entries if name[:9] != "-h,--help"]


def table(heading: str, rows: list[tuple[str, str]]) -> str:
    """Return HTML, because names and meanings hold signs that Markdown would interpret."""
    cells = "".join(
        f"<tr><td><code>{html.escape(name)}</code></td><td>{html.escape(meaning)}</td></tr>"
        for name, meaning in rows
    )
    return f'<div><table><tr><th width="35%">{heading}</th><th></th></tr>{cells}</table></div>'


def describe_commands() -> Iterator[str]:
    commands = entries_of(help_of().split("Subcommands:\n")[1].split("\n\n")[0])
    yield "\n".join(f"- [`{name}`](#{name}): {summary}." for name, summary in commands)

    first_with: dict[str, str] = {}  # The first command that has each group of options.
    for name, _ in commands:
        opening, *sections = re.split(r"\n\n+", help_of(name).strip())
        summary, usage = opening.split("\nUsage: ")
        yield f"## {name}\n\n{summary}.\n\n```text\n{usage}\n```"
        for section in sections:
            heading, _, body = section.partition(":\n  ")
            if not body:
                yield html.escape(section, quote=False)
            elif heading.startswith("Example"):
                yield "```bash\n" + body.replace("\n  ", "\n") + "\n```"
            elif len(rows := entries_of(section)) > 3 and section in first_with:
                other = first_with[section]
                yield f"**{heading}:** the same options as [`{other}`](#{other})."
            elif rows:
                first_with[section] = name
                yield table(heading.replace("Positionals", "Arguments"), rows)


def prose(docstring: str | None) -> Iterator[str]:
    """Return a docstring's paragraphs, with each example in a fenced block."""
    for paragraph in (docstring or "").split("\n\n"):
        if paragraph.startswith(">>>"):
            yield f"```pycon\n{paragraph}\n```"
        else:
            yield re.sub(r"(?<![`\w])((?:\[\w+\]){2,})", r"`\1`", paragraph)


def signature(name: str, function: ast.FunctionDef) -> str:
    arguments = re.sub(r"^(self|cls)\b(, )?", "", ast.unparse(function.args)).replace("=", " = ")
    if len(name + arguments) > 64:
        # Each argument gets a line. The commas within a type or a default stay as they are.
        arguments = "\n    " + re.sub(r", (?=\w+:|\*|/)", ",\n    ", arguments) + ",\n"
    returns = ast.unparse(function.returns) if function.returns else "None"
    text = f"{name}({arguments})" + ("" if returns == "None" else f" -> {returns}")
    return re.sub(r"\b_(options|core)\.", "", text)


def describe_function(name: str, definitions: list[ast.FunctionDef]) -> Iterator[str]:
    """Describe a function from its overloads, if it has any, and its last definition."""
    signatures = (signature(name, each) for each in definitions[:-1] or definitions)
    yield "```py\n" + "\n".join(signatures) + "\n```"
    yield from prose(ast.get_docstring(definitions[-1]))


def functions_in(body: list[ast.stmt]) -> dict[str, list[ast.FunctionDef]]:
    found: dict[str, list[ast.FunctionDef]] = {}
    for node in body:
        if isinstance(node, ast.FunctionDef):
            found.setdefault(node.name, []).append(node)
    return found


def describe_class(name: str, node: ast.ClassDef) -> Iterator[str]:
    methods = functions_in(node.body)
    constructor = methods.get("__init__")
    # A constructor that takes an object of the compiled core is not for users.
    if constructor and "_core." not in ast.unparse(constructor[-1].args):
        yield from describe_function(name, constructor)
    if node.bases:
        bases = (f"`{ast.unparse(base).split('[')[0]}`" for base in node.bases)
        yield f"It derives from {' and '.join(bases)}."
    yield from prose(ast.get_docstring(node))

    attributes = []
    for field, after in zip(node.body, [*node.body[1:], None], strict=True):
        if isinstance(field, ast.AnnAssign):
            meaning = ast.literal_eval(after.value) if isinstance(after, ast.Expr) else ""
            attributes.append((ast.unparse(field.target), field.annotation, meaning))
    for method, (*_, last) in list(methods.items()):
        if "property" in map(ast.unparse, last.decorator_list) and last.returns:
            attributes.append((method, last.returns, ast.get_docstring(last)))
            del methods[method]
    for attribute, annotation, meaning in attributes:
        if not attribute.startswith("_"):
            text = " ".join(" ".join(prose(meaning)).split())
            yield f"- **`{attribute}`** (`{ast.unparse(annotation)}`). {text}"

    for method, definitions in methods.items():
        if not method.startswith("_") or method == "__call__":
            yield f"#### `{name}.{method}`"
            yield from describe_function(method, definitions)


def describe_module(module: str, names: list[str], prefix: str = "") -> Iterator[str]:
    (path,) = PACKAGE.glob(f"{module}.py*")
    tree = ast.parse(path.read_text())
    functions = functions_in(tree.body)
    classes = {node.name: node for node in tree.body if isinstance(node, ast.ClassDef)}
    for name in names:
        yield f"### `{prefix}{name}`"
        if name in classes:
            yield from describe_class(prefix + name, classes[name])
        else:
            yield from describe_function(prefix + name, functions[name])


def describe_package() -> Iterator[str]:
    """Describe what the package imports from its modules, and then the module for PyTorch."""
    imports = {
        node.module: [alias.name for alias in node.names]
        for node in ast.parse((PACKAGE / "__init__.py").read_text()).body
        if isinstance(node, ast.ImportFrom) and node.module
    }
    for module in HEADINGS | imports:
        if not module.startswith("_"):
            yield f"## {HEADINGS.get(module, module.capitalize())}"
            yield from describe_module(module, imports[module])
    yield "## Errors and warnings"
    for module in "_core", "_options":
        yield from describe_module(module, imports[module])
    yield "## PyTorch modules"
    yield from describe_module("torch", ["Projector", "Fdk"], "conebeam.torch.")
