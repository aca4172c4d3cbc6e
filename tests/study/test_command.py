import csv
import pickle
import shutil

import numpy as np
import pytest
import tifffile
import typer
from typer.testing import CliRunner

from handful.cli.study import study
from handful.errors import InputError
from handful.features.registry import backbone_views
from handful.study import matrices, runner

PLAN = """
title = "<b>Mine</b>"
[[experiment]]
name = "sweep"
per_class = [4, 10, 500]
seeds = 2
[[experiment.method]]
name = "=plain"
features = "pixels"
size = 8
[[experiment.method]]
name = "gae"
features = "pixels"
size = 8
encoder = "gae"
hidden = [8, 16]
set = { mu = [-1, 1e6], max_steps = 60, learning_rate = 0.1 }
[[experiment.method]]
name = "columns"
features = "pixels"
size = 8
encoder = "dae"
columns = "per-class"
hidden = [2, 12]
set = { max_steps = 30 }
"""


@pytest.fixture
def run(tmp_path, digits):
    app = typer.Typer()
    app.command()(study)

    def run(plan=PLAN, *options, output=tmp_path / "out"):
        (tmp_path / "plan.toml").write_text(plan, encoding="utf-8-sig")
        arguments = [tmp_path / "plan.toml", "--data", digits, "-o", output, "--device", "cpu", *options]
        return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)

    return run


@pytest.fixture
def jobs(monkeypatch):
    """Records the jobs that run, each after a trip through pickle. Pages are slow to draw, so none is."""
    seen, run_job = [], runner.run_job

    def recording(shared, job):
        seen.append(job)
        return run_job(*pickle.loads(pickle.dumps((shared, job))))

    monkeypatch.setattr(runner, "run_job", recording)
    monkeypatch.setattr(runner, "write_page", lambda *arguments: None)
    return seen


def table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_a_plan_gives_tables_and_a_page(run, tmp_path):
    result = run(PLAN.replace("seeds = 2", "seeds = 2\ndiagnostics = true"))
    runs, summary = table(tmp_path / "out" / "runs.csv"), table(tmp_path / "out" / "summary.csv")
    page = (tmp_path / "out" / "index.html").read_text(encoding="utf-8")

    assert len(runs) == 2 * 2 * (1 + 4 + 2)
    assert [row["method"] for row in summary] == ["'=plain"] * 2 + ["gae"] * 2 + ["columns"] * 2
    assert all(float(row["error"]) < 0.45 for row in summary if row["images"] == "30")
    assert all(row["failure"] and row["chosen"] == "0" for row in runs if "mu=1e+06" in row["setting"])
    assert all(row["held_out_loss"] for row in runs if row["method"] == "columns")
    assert "draws of 1,500 images are left out" in result.stderr
    assert "&lt;b&gt;Mine" in page
    for part in ("chosen on the test images", "failed in 2 of 2", "against hidden size", "Filters, from"):
        assert part in page


def test_methods_share_draws_and_features(run, monkeypatch):
    draws, extract_matrices = [], matrices.extract_matrices
    monkeypatch.setattr(runner, "write_page", lambda *arguments: None)
    monkeypatch.setattr(matrices, "extract_matrices", lambda *a: draws.append(a[0]) or extract_matrices(*a))
    run()
    assert len(draws) == len({drawn.digests.tobytes() for drawn in draws}) == 2 * 2


def one_method(method, per_class=4):
    experiment = f'[[experiment]]\nname = "e"\nper_class = [{per_class}]\nseeds = 1\n'
    return f'{experiment}method = [{{ name = "m", {method} }}]'


def test_one_hidden_size_needs_no_list(run, jobs):
    run(one_method('features = "pixels", size = 8, encoder = "dae", hidden = 6, set = { max_steps = 5 }'))
    assert [candidate.spec.hidden for job in jobs for candidate in job.candidates] == [(6,)]


def test_a_backbone_runs_on_the_device_that_was_named(run, jobs, monkeypatch):
    devices = []

    def runner_for(backbone, device, local_copy):
        devices.append(device)
        return lambda images: {
            view.name: images.reshape(len(images), -1)[:, ::99] for view in backbone_views()
        }

    monkeypatch.setattr("handful.features.computing.runner_for", runner_for)
    run(one_method('features = "backbone"'), "--device", "cpu:0", "--no-cache")
    assert set(devices) == {"cpu:0"}


def test_odd_files_and_a_missing_test_part_do_not_stop_a_study(run, jobs, digits, tmp_path):
    shutil.rmtree(digits / "test")
    tifffile.imwrite(digits / "train/3/five bands.tif", np.ones((8, 8, 5), np.uint8), planarconfig="contig")
    messages = run(one_method('features = "pixels", size = 8', per_class=8)).stderr
    assert "five bands.tif is left out" in messages and "set aside" in messages
    assert float(table(tmp_path / "out" / "summary.csv")[0]["error"]) < 0.45


def test_a_cluster_gives_the_results_of_a_local_run(run, cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "write_page", lambda *arguments: None)
    plan = one_method('features = "hog", size = 16')
    run(plan, output=tmp_path / "here")
    run(plan, "--scheduler", cluster.address, output=tmp_path / "there")
    assert table(tmp_path / "here" / "runs.csv") == table(tmp_path / "there" / "runs.csv")


def test_an_interrupted_study_resumes_to_the_same_result(run, jobs, tmp_path, monkeypatch):
    run(output=tmp_path / "whole")
    total, recording = len(jobs), runner.run_job
    jobs.clear()

    def interrupted(shared, job):
        if len(jobs) == 7:
            raise KeyboardInterrupt
        return recording(shared, job)

    with monkeypatch.context() as patch:
        patch.setattr(runner, "run_job", interrupted)
        assert run().exit_code != 0
    run()
    assert len(jobs) == total
    assert table(tmp_path / "out" / "runs.csv") == table(tmp_path / "whole" / "runs.csv")


def test_only_changed_jobs_run_again(run, jobs):
    run()
    jobs.clear()
    run(PLAN.replace("max_steps = 30", "max_steps = 31"))
    assert {job.method.name for job in jobs} == {"columns"}


def test_test_images_change_the_errors_but_never_the_choice(run, jobs, digits, tmp_path):
    run()
    before = table(tmp_path / "out" / "runs.csv")
    shutil.move(digits / "test" / "3", tmp_path / "3")
    shutil.move(digits / "test" / "5", digits / "test" / "3")
    shutil.move(tmp_path / "3", digits / "test" / "5")
    run()
    after = table(tmp_path / "out" / "runs.csv")
    assert float(after[0]["error"]) > float(before[0]["error"]) + 0.2
    for column in ("chosen", "held_out_loss"):
        assert [row[column] for row in before] == [row[column] for row in after]


def test_the_default_recipe_is_a_method(run, jobs, tmp_path):
    methods = 'method = [{ name = "default", effort = "fast", pretrained = false }]'
    run(f'[[experiment]]\nname = "e"\nper_class = [10]\nseeds = 1\n{methods}')
    assert float(table(tmp_path / "out" / "summary.csv")[0]["error"]) < 0.3


def test_someone_elses_page_is_not_overwritten(run, tmp_path):
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(InputError, match="not from a study"):
        run(output=tmp_path)
    assert (tmp_path / "index.html").read_text() == "mine"


def test_a_plan_that_does_not_fit_the_data_is_an_error(run):
    with pytest.raises(InputError, match="smallest has 12"):
        run(PLAN.replace("[4, 10, 500]", "[500]"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("seeds = 2", "seed = 2", "unknown field `seed`"),
        ("seeds = 2", "seeds = ", "plan.toml"),
        ("seeds = 2", "sizes = [9]", "either sizes"),
        ('"columns"', '"gae"', "listed twice"),
        ("[8, 16]", "[8, 8]", "listed twice"),
        ("mu =", "noise =", "method 'gae'.*no setting 'noise'"),
        ('"pixels"', '"pixel"', "cannot be 'pixel'"),
        ('encoder = "gae"', 'encoder = "gae"\nbaseline = "x"', "baseline 'x'"),
    ],
)
def test_mistakes_in_a_plan_are_named(run, old, new, message):
    with pytest.raises(InputError, match=message):
        run(PLAN.replace(old, new))
