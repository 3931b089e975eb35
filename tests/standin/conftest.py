import pytest
from support.program import Program
from support.surveyed import Surveyed


@pytest.fixture
def standin(binary, tmp_path):
    path = binary.parent / "tests" / "linksurvey-standin"
    if not path.exists():
        pytest.skip("the stand-in is built only with a CUDA toolkit and nvml.h")
    return Program(path, tmp_path)


@pytest.fixture
def survey(standin):
    """Runs the stand-in, by default on copies alone and with small buffers."""

    def run(*options, gpus=1, faults="", status=0, ranks=None, **variables):
        log = standin.write("log", "")
        environment = {
            "STANDIN_GPUS": str(gpus),
            "STANDIN_FAULTS": faults,
            "STANDIN_BUFFER": "32MiB",
            "STANDIN_LOG": str(log),
            "STANDIN_STATE": str(standin.folder / "state"),
            **variables,
        }
        command = ["run", "--profile", "quick", "--tests", "copy", "--force", "-o", "out.h5"]
        if "--tests" in options:
            del command[3:5]
        done = standin(*command, *options, status=status, ranks=ranks, env=environment)
        surveyed = Surveyed(standin, "out.h5", log.read_text())
        surveyed.printed, surveyed.diagnostics = done.stdout, done.stderr
        return surveyed

    return run
