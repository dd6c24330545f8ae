import os
from pathlib import Path

import pytest

import stoker

# Ray reads this as it is imported. Without it, Ray swaps 127.0.0.1 for the address that faces the network.
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """Two nodes of one CPU each, which talk only over loopback."""
    # Even with usage statistics off, Ray asks cloud metadata servers where it runs, unless this file says.
    home = tmp_path_factory.mktemp("home")
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(home))
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        # Ray would still report that they are off, if it had an address to report to.
        patch.setenv("RAY_USAGE_STATS_REPORT_URL", "")
        patch.setenv("RAY_SERVE_PROXY_READY_CHECK_TIMEOUT_S", "60")
        patch.setenv("PYTHONPATH", str(Path(stoker.__file__).parents[1]), prepend=os.pathsep)
        patch.delenv("RAY_ADDRESS", raising=False)
        import ray
        from ray.cluster_utils import Cluster

        assert ray.util.get_node_ip_address() == "127.0.0.1"
        node = {
            "num_cpus": 1,
            "num_gpus": 0,
            "object_store_memory": 200 << 20,
            "node_ip_address": "127.0.0.1",
        }
        cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
        try:
            cluster.add_node(**node)
            ray.init(address=cluster.address, log_to_driver=False)
            yield cluster
        finally:
            ray.shutdown()
            cluster.shutdown()
