"""FSDP2 on one node or many, on GPUs or CPUs."""

from datetime import timedelta
from typing import Any

from lightning.pytorch.plugins.environments import SLURMEnvironment, TorchElasticEnvironment
from lightning.pytorch.strategies import ModelParallelStrategy, Strategy

from focus_pl.errors import require


class FSDP(ModelParallelStrategy):
    """Every process is a data-parallel rank, and a checkpoint is one file.

    Args:
        timeout: How long a rank waits for the others. It must outlast the judging of a step.
    """

    def __init__(self, timeout: timedelta = timedelta(hours=2)) -> None:
        super().__init__(tensor_parallel_size=1, save_distributed_checkpoint=False, timeout=timeout)

    def setup_environment(self) -> None:
        self._data_parallel_size = self.num_nodes * self.num_processes
        self._require_one_process_a_device()
        super().setup_environment()

    def _require_one_process_a_device(self) -> None:
        """Under these launchers, Lightning starts no process itself."""
        nodes, devices, cluster = self.num_nodes, self.num_processes, self.cluster_environment
        if isinstance(cluster, SLURMEnvironment):
            launcher, remedy = "SLURM", f"use srun with --nodes={nodes} --ntasks-per-node={devices}"
        elif isinstance(cluster, TorchElasticEnvironment):
            launcher, remedy = "torchrun", f"give it --nnodes={nodes} --nproc-per-node={devices}"
        else:
            return
        require(
            cluster.world_size() == nodes * devices,
            f"trainer.num_nodes {nodes} and trainer.devices {devices} need {nodes * devices} processes, "
            f"and {launcher} started {cluster.world_size()}; {remedy}",
        )

    @property
    def lightning_restore_optimizer(self) -> bool:
        return True

    def load_checkpoint(self, checkpoint_path: Any, weights_only: bool | None = None) -> dict[str, Any]:
        return Strategy.load_checkpoint(self, checkpoint_path, weights_only=True)

    # The module and the optimizer gather and shard their own state, so the base Strategy's methods are enough.
    lightning_module_state_dict = Strategy.lightning_module_state_dict
    load_model_state_dict = Strategy.load_model_state_dict
    optimizer_state = Strategy.optimizer_state
    load_optimizer_state_dict = Strategy.load_optimizer_state_dict
    save_checkpoint = Strategy.save_checkpoint
