"""What a site gets from a clone: the install page's own commands, then the tarball and the Python package."""

import os
import shutil
import subprocess
import sys
import tarfile

import pytest
from support.manual import code_blocks
from support.program import ROOT, Program


def shell(script, folder, **variables):
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script],
        cwd=folder,
        env={**os.environ, **{name: str(value) for name, value in variables.items()}},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def library_from_modules(folder):
    """The variables of site modules that give the program a library, which in turn needs another."""
    build = """
        mkdir -p modules/inner modules/outer modules/cuda/stubs
        echo 'int inner() { return 0; }' | cc -shared -fPIC -xc - -o modules/inner/libinner.so
        echo 'int inner(); int outer() { return inner(); }' |
            cc -shared -fPIC -xc - -o modules/outer/libouter.so -Lmodules/inner -linner
    """
    shell(build, folder)
    return {
        "LIBRARY_PATH": f"{folder}/modules/outer:{folder}/modules/cuda/stubs",
        "LD_LIBRARY_PATH": f"{folder}/modules/inner:{folder}/modules/outer",
        "LDFLAGS": "-Wl,--push-state,--no-as-needed -louter -Wl,--pop-state",
    }


def modification_times(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Holds the two installed trees. The clone that they came from is gone."""
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    folder = tmp_path_factory.mktemp("home")
    clone = folder / "clone"
    subprocess.run(["git", "clone", "--quiet", ROOT.as_uri(), clone], check=True)
    cache = {}
    if shutil.which("ccache"):
        directory = shell("ccache --get-config cache_dir", folder).strip()
        cache = {"CMAKE_CXX_COMPILER_LAUNCHER": "ccache", "CCACHE_BASEDIR": clone, "CCACHE_DIR": directory}
    (install,) = [block for block in code_blocks(ROOT / "docs" / "install.md", "sh") if "cpack" in block]
    shell(install, clone, HOME=folder, **cache, **library_from_modules(folder))
    before = modification_times(clone / "build")
    shell(f"DESTDIR={folder}/staged cmake --install build --prefix /opt/site", clone)
    changed = modification_times(clone / "build").items() - before.items()
    (folder / "written-by-install").write_text(" ".join(sorted(path.name for path, _ in changed)))
    (tarball,) = (clone / "build").glob("linksurvey-*.tar.gz")
    with tarfile.open(tarball) as archive:
        top = archive.getnames()[0].split("/")[0]
    shell(f"tar -xf {tarball} && mv {top} unpacked", folder)
    shutil.rmtree(clone)
    return folder


@pytest.fixture(params=["linksurvey", "unpacked"], ids=["installed", "tarball"])
def prefix(request, home):
    return home / request.param


def test_it_surveys_outside_the_checkout(prefix, tmp_path):
    installed = Program(prefix / "bin" / "linksurvey", tmp_path)
    examples = prefix / "share" / "linksurvey" / "examples"
    installed("run", "--simulate", examples / "cluster.toml", "--profile", "quick", "-o", "out.h5", ranks=16)
    assert len(installed.json("check", "out.h5")["nodes"]) == 4
    assert (examples / "criteria.toml").is_file()
    for command in ("linksurvey-submit", "linksurvey-health"):
        assert f"Usage: {command.replace('-', ' ')}" in shell(f"{prefix}/bin/{command} --help", tmp_path)


def test_it_finds_the_libraries_of_site_modules_with_an_empty_environment(prefix, home, tmp_path):
    assert f"{home}/modules/inner/libinner.so" in shell(f"env -i /usr/bin/ldd {prefix}/bin/linksurvey", home)
    assert "stubs" not in shell(f"readelf --dynamic {prefix}/bin/linksurvey", home)
    health = (
        f"env -i {prefix}/bin/linksurvey-health --simulate {prefix}/share/linksurvey/examples/cluster.toml"
    )
    assert shell(health, tmp_path) == "linksurvey (simulated): pass\n"


def test_installing_writes_only_cmake_s_own_manifest_into_the_build_folder(home):
    assert (home / "written-by-install").read_text() == "install_manifest.txt"
    assert (home / "staged/opt/site/share/man/man1/linksurvey.1").read_text().startswith(".TH LINKSURVEY")


def test_the_man_page_renders_with_every_command(prefix):
    if not shutil.which("man"):
        pytest.skip("man is not installed")
    page = shell(f"man --warnings -M {prefix}/share/man linksurvey 2>&1", prefix, MANWIDTH=200)
    assert "warning" not in page
    for text in ("baseline", "predict", "--share-gpu", "--drain", "EXIT STATUS"):
        assert text in page


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("ch", "check"), ("run --sh", "--share-gpu"), ("run --profile q", "quick")],
)
def test_bash_completes(prefix, typed, offered):
    script = f"""
        source share/bash-completion/completions/linksurvey
        COMP_WORDS=(bin/linksurvey {typed})
        COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
        _linksurvey bin/linksurvey "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"
        echo "${{COMPREPLY[@]}}"
    """
    assert shell(script, prefix).split() == [offered]


def test_the_modulefile_finds_its_own_prefix(prefix, tmp_path):
    if not shutil.which("modulecmd"):
        pytest.skip("Environment Modules is not installed")
    script = (
        'eval "$(modulecmd bash load linksurvey)"; command -v linksurvey; ls "$LINKSURVEY_HOME/jobscripts"'
    )
    found = shell(script, tmp_path, MODULEPATH=prefix / "share" / "modulefiles").split()
    assert found[0] == str(prefix / "bin" / "linksurvey")
    assert "survey.sbatch" in found


def test_the_modulefile_keeps_the_system_s_manual_pages(prefix, tmp_path):
    if not shutil.which("modulecmd") or not shutil.which("manpath"):
        pytest.skip("Environment Modules or man is not installed")
    script = 'unset MANPATH; eval "$(modulecmd bash load linksurvey)"; manpath --quiet'
    folders = shell(script, tmp_path, MODULEPATH=prefix / "share" / "modulefiles").strip().split(":")
    assert {str(prefix / "share" / "man"), "/usr/share/man"} <= set(folders)


def test_pip_installs_the_report_from_a_git_url(home, tmp_path):
    installed = Program(home / "unpacked" / "bin" / "linksurvey", tmp_path)
    survey = installed.simulate('[[nodes]]\nnames = "n1"\n', "--profile", "quick")
    pip = f"{sys.executable} -m pip install --quiet --no-deps --no-index --no-build-isolation --target site"
    report = f"site/bin/linksurvey-report {survey} -o report.html"
    shell(f"{pip} git+{ROOT.as_uri()} && {report}", tmp_path, PYTHONPATH="site", LINKSURVEY=installed.binary)
    assert "n1" in (tmp_path / "report.html").read_text(encoding="utf-8")
