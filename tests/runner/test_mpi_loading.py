"""Which MPI library the program loads under a launcher, and what it says where it finds none."""

import shutil
from pathlib import Path

import pytest
from support.background_run import RUN
from support.faults import scenario
from support.program import Program, without_mpi

LAUNCHED = {"PMIX_RANK": "0", "SLURM_STEP_NUM_TASKS": "2"}


@pytest.fixture
def library_in(binary, tmp_path):
    """The library that the job controller is told of, in an environment with these changes."""
    program = Program(binary.parent / "tests" / "transport_exercise", tmp_path)
    return lambda **variables: program("library", env=variables).stdout.strip()


@pytest.fixture
def mpich(tmp_path):
    """A site's MPICH under a prefix of its own, made of links to the system's."""
    libraries = list(Path("/usr/lib").glob("*/libmpich.so.12"))
    if not libraries or not shutil.which("mpirun.mpich"):
        pytest.skip("mpirun.mpich is not installed")
    prefix = tmp_path / "mpich"
    for folder in ("bin", "lib", "lib-abi-mpich"):
        (prefix / folder).mkdir(parents=True)
    (prefix / "bin" / "mpirun").touch()
    for folder in ("lib", "lib-abi-mpich"):
        (prefix / folder / "libmpi.so.12").symlink_to(libraries[0])
    return prefix


def test_a_module_takes_the_place_of_the_systems_library(library_in, mpich):
    assert library_in().startswith("Open MPI")
    assert library_in(PATH=str(mpich / "bin")).startswith("MPICH")
    assert library_in(LD_LIBRARY_PATH=str(mpich / "lib")).startswith("MPICH")
    assert library_in(CRAY_MPICH_DIR=str(mpich)).startswith("MPICH")
    assert library_in(LINKSURVEY_MPI_LIBRARY=str(mpich / "lib" / "libmpi.so.12")).startswith("MPICH")


@pytest.mark.parametrize(
    ("library", "cause"),
    [
        ("/absent/libmpi.so", "cannot load the MPI library /absent/libmpi.so"),
        ("libm.so.6", "neither Open MPI"),
    ],
)
def test_a_wrong_library_is_named(linksurvey, library, cause):
    linksurvey.write("nodes.toml", scenario({"n1": 2}))
    assert cause in linksurvey.refuses(*RUN, env={**LAUNCHED, "LINKSURVEY_MPI_LIBRARY": library})


def test_a_broken_module_is_not_passed_over_for_another_mpi(linksurvey):
    linksurvey.write("nodes.toml", scenario({"n1": 2}))
    line = linksurvey.refuses(*RUN, env={**LAUNCHED, **without_mpi(linksurvey.folder)})
    assert f"cannot load the MPI library {linksurvey.folder}" in line


def test_ranks_of_a_cray_launcher_do_not_each_survey_the_node(linksurvey):
    """There is no such launcher here, so MPI starts alone, and the rank must notice that."""
    linksurvey.write("nodes.toml", scenario({"n1": 2}))
    line = linksurvey.refuses(*RUN, env={"PALS_RANKID": "1", "PALS_LOCAL_SIZE": "2"})
    assert "each of these 2 ranks started alone" in line
