"""Run benchmarks, and optionally put their figures in the manual."""

import argparse
import importlib
import inspect
import pkgutil
import re
import warnings
from pathlib import Path

from benchmarks.harness import BENCHMARKS

PAGES = Path(__file__).parents[1] / "docs" / "benchmarks"


def write_section(name, title, body):
    """Replace what stands between the section's markers; remarks after the closing marker stay."""
    section = f"<!-- {name} -->\n## {title}\n\n{body}\n<!-- end -->"
    for path in PAGES.glob("*.md"):
        page, found = re.subn(f"<!-- {name} -->.*?<!-- end -->", lambda _: section, path.read_text(), flags=re.DOTALL)
        if found:
            path.write_text(page)
            return
    raise SystemExit(f"Put the lines <!-- {name} --> and <!-- end --> on the page of {PAGES} where this belongs.")


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help="benchmarks, or modules of them; all by default")
    parser.add_argument("--list", action="store_true", help="name the benchmarks and stop")
    parser.add_argument("--write", action="store_true", help="update the pages in docs/benchmarks")
    options = parser.parse_args()
    modules = {module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)])} - {"__main__"}
    for module in sorted(options.names if options.names and modules.issuperset(options.names) else modules):
        importlib.import_module(f"benchmarks.{module}")
    if unknown := set(options.names) - modules - set(BENCHMARKS):
        parser.error(f"no benchmark is called {', '.join(unknown)}; see --list")
    warnings.simplefilter("ignore")
    for name, (title, function) in BENCHMARKS.items():
        if options.list:
            print(f"{name:28}{title}")
        elif not options.names or {name, function.__module__.rpartition(".")[2]} & set(options.names):
            body = f"{inspect.getdoc(function)} (`python -m benchmarks {name}`)\n\n{function()}"
            print(f"## {title}\n\n{body}\n", flush=True)
            if options.write:
                write_section(name, title, body)


if __name__ == "__main__":
    main()
