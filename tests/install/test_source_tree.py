import re
from collections import defaultdict

from support.manual import PAGES
from support.program import ROOT


def test_no_two_modules_define_the_same_type():
    """The linker would silently take one type's inline functions for the other's."""
    homes = defaultdict(set)
    for path in [*ROOT.glob("src/**/*.[ch]pp"), *ROOT.glob("include/**/*.hpp")]:
        shared = re.sub(
            r"namespace \{.*?\}  // namespace\n", "", path.read_text(encoding="utf-8"), flags=re.DOTALL
        )
        for name in re.findall(r"^(?:struct|class|enum class) (\w+)\b(?!;|::)", shared, re.MULTILINE):
            homes[name].add(path.relative_to(ROOT))
    assert "NodeResult" in homes
    assert {name: paths for name, paths in homes.items() if len(paths) > 1} == {}


def test_the_manual_links_only_to_what_exists_and_the_readme_to_all_of_it():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
