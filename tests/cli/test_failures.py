"""What a command still says when part of its work fails."""

from pathlib import Path

import pytest

from handful.runtime import memory


def failing_with(error):
    def fail(*arguments):
        raise error

    return fail


def test_files_that_were_passed_over_are_named_even_if_nothing_else_is_there(here, command, digit_model):
    Path("clips").mkdir()
    Path("clips/a.mp4").write_bytes(b"a film")
    code, _, messages = command("predict", digit_model, "clips")
    assert code == 2 and "a.mp4" in messages


def test_a_report_that_runs_out_of_memory_hides_no_result(
    here, command, digit_model, digit_folders, monkeypatch
):
    monkeypatch.setattr("handful.report.document.write_evaluation_report", failing_with(MemoryError()))
    code, output, messages = command("evaluate", digit_model, digit_folders / "test", "--report", "r.html")
    assert code == 1 and "The error on these images" in output
    assert "r.html could not be written: there is not enough memory" in messages


def test_a_library_that_does_not_fit_under_a_cap_gets_advice(command, digit_model, monkeypatch):
    refusal = ImportError("libtorch_cpu.so: failed to map segment from shared object")
    monkeypatch.setattr("handful.model.storage.load_model", failing_with(refusal))
    with pytest.raises(ImportError):  # with no cap, the cause is another
        command("predict", digit_model, "a.png")
    monkeypatch.setattr(memory, "_address_cap", lambda: 3 * 10**9)
    code, _, messages = command("predict", digit_model, "a.png")
    assert code == 1 and "ulimit -v" in messages
