"""What configuring the source build checks and records. Nothing is compiled here."""

import ast
import os
import re
import subprocess
from pathlib import Path

import pytest
from linksurvey import __version__
from support.program import ROOT


def configure(folder, *options, cmake="cmake"):
    """Without CUDAARCHS, which CI sets, so that the project chooses the GPUs."""
    environment = {name: value for name, value in os.environ.items() if name != "CUDAARCHS"}
    command = [cmake, "-S", ROOT, "-B", folder / "build", "-G", "Ninja", *options]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def test_the_oldest_cmake_that_the_manual_names_can_configure(tmp_path):
    oldest = Path(pytest.importorskip("cmake", reason="the 'test' extra has it").CMAKE_BIN_DIR) / "cmake"
    assert "version 3.22." in subprocess.check_output([oldest, "--version"], text=True)
    done = configure(tmp_path, cmake=oldest)
    assert done.returncode == 0, done.stderr
    if "No CUDA toolkit" not in done.stdout:
        commands = (tmp_path / "build" / "compile_commands.json").read_text()
        assert "sm_80" in commands and "sm_90" in commands


def test_one_message_names_every_library_that_is_missing_or_too_old(tmp_path):
    headers = {
        "fmt/format.h": "",
        "fmt/core.h": "#define FMT_VERSION 60201\n",
        "toml++/toml.h": "",
        "toml++/impl/version.h": "#define TOML_LIB_MAJOR 3\n#define TOML_LIB_MINOR 0\n",
    }
    for name, text in headers.items():
        header = tmp_path / "old" / "include" / name
        header.parent.mkdir(parents=True, exist_ok=True)
        header.write_text(text)
    options = ("-DLINKSURVEY_CUDA=OFF", "-DCMAKE_DISABLE_FIND_PACKAGE_HDF5=ON")
    done = configure(tmp_path, f"-DCMAKE_PREFIX_PATH={tmp_path}/old", *options)
    assert done.returncode == 1
    assert re.search(r"fmt: found 6\.2 in \S+/old/include, but 9\.0 or later is needed", done.stderr)
    assert re.search(r"toml: found 3\.0 in \S+, but 3\.3 or later", done.stderr)
    assert "HDF5: 1.10.2 or later not found (libhdf5-dev, hdf5)" in done.stderr


def test_a_build_between_releases_names_its_commit(tmp_path):
    project = tmp_path / "project"
    (project / "cmake").mkdir(parents=True)
    for name in ("cmake/Version.cmake", ".gitattributes"):
        (project / name).write_bytes((ROOT / name).read_bytes())

    def git(*arguments):
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org", *arguments]
        return subprocess.check_output(command, cwd=project, text=True).strip()

    def version(source=project):
        header = tmp_path / "version.hpp"
        options = [f"-DSOURCE={source}", "-DRELEASE=2.3.4", f"-DOUTPUT={header}"]
        subprocess.run(["cmake", *options, "-P", source / "cmake" / "Version.cmake"], check=True)
        return header.read_text().split('"')[1]

    assert version() == "2.3.4+unknown"
    git("init", "--quiet")
    git("add", ".")
    git("commit", "--quiet", "--message", "First")
    between_releases = f"2.3.4+g{git('rev-parse', 'HEAD')[:8]}"
    assert version() == between_releases

    git("archive", "--prefix=archive/", "--output", tmp_path / "source.tar", "HEAD")
    subprocess.run(["tar", "-xf", "source.tar"], cwd=tmp_path, check=True)
    assert version(tmp_path / "archive") == between_releases

    git("tag", "v2.3.4")
    assert version() == "2.3.4"
    (project / ".gitattributes").write_text("")
    assert version() == f"{between_releases}.dirty"


def test_a_survey_records_the_version_that_the_program_prints(linksurvey):
    version = linksurvey("--version").stdout.split()[1]
    assert re.fullmatch(rf"{re.escape(__version__)}(\+g[0-9a-f]{{8}}(\.dirty)?|\+unknown)?", version)
    survey = linksurvey.simulate('[[nodes]]\nnames = "n1"\ngpus = 1\n', "--profile", "quick")
    assert f'"{version}"' in linksurvey("export", survey, "--format", "json").stdout


def test_the_spack_recipe_suits_python_3_6():
    (recipe,) = (ROOT / "packaging" / "spack_repo").rglob("package.py")
    nodes = list(ast.walk(ast.parse(recipe.read_text(), feature_version=(3, 6))))
    subscripted = {ast.unparse(node.value) for node in nodes if isinstance(node, ast.Subscript)}
    assert not subscripted & {"list", "dict", "set", "tuple", "type"}
    assert "__future__" not in [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
