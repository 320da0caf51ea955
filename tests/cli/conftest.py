import pytest

from biasdiff.cli import main


@pytest.fixture
def run(capsys):
    """Calls the command line, and gives its exit status, standard output and standard error."""

    def call(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        return ended.value.code, *capsys.readouterr()

    return call
