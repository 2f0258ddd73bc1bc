import numpy as np
from distributed import LocalCluster

from deeprlib.study.session import Study
from deeprlib.study.settings import Settings
from deeprlib.study.tasks import Task


def test_a_dask_cluster_gives_the_same_risks(tmp_path, monkeypatch):
    def risks(folder, cluster):
        (tmp_path / folder).mkdir()
        monkeypatch.chdir(tmp_path / folder)
        settings = Settings(size="small", patients=1000, cluster=cluster)
        task = Task(Study("test", settings), "readmission")
        return list(task.compare(task.papers_models()).risks.values())

    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster:
        there = risks("there", cluster.scheduler_address)
        assert cluster.scheduler.n_tasks > 0
    np.testing.assert_array_equal(there, risks("here", None))
