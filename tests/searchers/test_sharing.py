import numpy as np

import sane
from sane.searchers import bench
from sane.searchers.bench import Bench, Job
from sane.searchers.checkpoints import Checkpoints
from tests.graphs import communities, network, trainer_for


def test_a_training_goes_on_from_a_saved_checkpoint_as_if_it_had_never_stopped(tmp_path):
    here, architecture = Bench(trainer_for(communities())), network("gat", "gcn", norm="batch")
    short, long = (Job(architecture, 3, epochs, None, lasting=True) for epochs in (4, 10))
    Checkpoints(tmp_path).put(short, bench.train(here, short, None, np.inf)[0])
    resumed, whole = (
        bench.train(here, long, start, np.inf)[0] for start in (Checkpoints(tmp_path).restored(short), None)
    )
    assert resumed.course == whole.course
    np.testing.assert_equal([resumed.best, resumed.arrays], [whole.best, whole.arrays])


def test_a_child_inherits_only_layers_with_the_same_aggregator_and_the_winner_is_trained_from_scratch(
    tmp_path, monkeypatch
):
    train, jobs, kept = bench.train, [], {}

    def recording(here, job, *arguments):
        jobs.append(job)
        reached, seconds = train(here, job, *arguments)
        for name, array in reached.best.items():
            kept[array.tobytes()] = job.architecture, name
        return reached, seconds

    monkeypatch.setattr(bench, "train", recording)
    (tmp_path / "space.toml").write_text('depth = 2\nwidth = 16\naggregator = ["sage_mean", "sage_sum", "sage_max"]')
    run = sane.search(communities(), space=tmp_path / "space.toml", searcher="rl-shared", trials=9, seeds=0, quiet=True)
    inherited = [
        (job, array) for job in jobs for name, array in (job.inherited or {}).items() if name.startswith("layers.1.")
    ]
    assert inherited
    for job, array in inherited:
        assert kept[array.tobytes()][0].layers[1] == job.architecture.layers[1]
    assert any(job.architecture == run.architecture and job.inherited is None for job in jobs)
    assert run.trials.query("status == 'winner'").origin.item() == "retrained"
