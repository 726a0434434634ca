"""The process that runs vLLM for `with_vllm`. It imports nothing of this project, which its environment may lack.

Each message gets (failure, answer) back: first a handshake, then the engine's arguments, then rollouts.
"""

import os
import sys
from importlib.util import find_spec
from multiprocessing.connection import Connection
from typing import Any


class Worker:
    def __init__(self, arguments: dict[str, Any]) -> None:
        import vllm

        # The checkpoint's generation defaults stay out, and log-probabilities are those after the temperature.
        fixed = {"generation_config": "vllm", "logprobs_mode": "processed_logprobs"}
        self._engine = vllm.LLM(**arguments | fixed | {"limit_mm_per_prompt": {"image": 1, "video": 0}})
        self._sleeps, self._version = arguments.get("enable_sleep_mode"), 0
        self._sleep()

    def roll_out(self, prompts: list[dict[str, Any]], sampling: dict[str, Any], adapter: str | None) -> list[Any]:
        from PIL import Image
        from vllm import SamplingParams
        from vllm.lora.request import LoRARequest

        if self._sleeps:
            self._engine.wake_up()  # first, since it brings back the weights that it slept with
        self._version += 1  # vLLM keeps adapters by number
        if not adapter:
            self._engine.collective_rpc("reload_weights")
        self._engine.reset_prefix_cache()
        self._engine.llm_engine.reset_encoder_cache()
        images = [Image.frombytes("RGB", prompt["size"], prompt["pixels"]) for prompt in prompts]
        results = self._engine.generate(
            [
                {"prompt_token_ids": prompt["ids"], "multi_modal_data": {"image": image}}
                for prompt, image in zip(prompts, images, strict=True)
            ],
            [SamplingParams(**sampling, seed=prompt["seed"], logprobs=0, detokenize=False) for prompt in prompts],
            lora_request=LoRARequest(str(self._version), self._version, adapter) if adapter else None,
            use_tqdm=False,
        )
        self._sleep()
        return [(list(result.prompt_token_ids), [*map(_drawn, result.outputs)]) for result in results]

    def _sleep(self) -> None:
        if self._sleeps:
            self._engine.sleep(level=1)


def _drawn(output: Any) -> tuple[list[int], list[float]]:
    ids = list(output.token_ids)
    return ids, [choices[token].logprob for token, choices in zip(ids, output.logprobs, strict=True)]


def serve(connection: Connection) -> None:
    try:
        connection.recv()
        if not find_spec("vllm"):
            raise ImportError(f"{sys.executable} has no vLLM; run pip install '.[vllm]', or set model.vllm.python")
        connection.send((None, None))
        worker = Worker(connection.recv())
        connection.send((None, None))
        while True:
            connection.send((None, worker.roll_out(**connection.recv())))
    except EOFError:  # the trainer has gone
        pass
    except Exception as error:
        connection.send((str(error).strip().partition("\n")[0] or type(error).__name__, None))


if __name__ == "__main__":
    os.environ["VLLM_ENABLE_V1_MULTIPROCESSING"] = "0"  # so that ending this process ends all of it
    os.environ.setdefault("VLLM_NO_USAGE_STATS", "1")
    os.environ.setdefault("VLLM_LOGGING_LEVEL", "WARNING")
    serve(Connection(int(sys.argv[1])))
