"""Times PyTorch's peers of the token's kernels as the harness times ours: cold, by graph replay.

Prints JSON: for each operation and size, the microseconds a call of each peer.
"""

import json
import statistics
from functools import partial

import torch
import torch.nn.functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

# The harness's own ring and graph (docs/measuring.md).
RING_BYTES = 256 << 20
MAX_COPIES = 2048
ENOUGH_LAUNCHES = 256
ENOUGH_BYTES = 1 << 30
INPUT_SETS = 4
WARM_UP_MS = 150
REPLAYS = 21


def uniform(limit: float, *shape: int) -> torch.Tensor:
    return torch.empty(shape, dtype=torch.float16, device="cuda").uniform_(-limit, limit)


def ring(limit: float, *shape: int) -> list[torch.Tensor]:
    copies = min(-(-RING_BYTES // (2 * torch.Size(shape).numel())), MAX_COPIES)
    return list(uniform(limit, copies, *shape))


def time_cold(call, inputs: torch.Tensor, *rings: list[torch.Tensor]) -> float:
    """Microseconds for call(input, *cold), with each launch on the next copy of the cold tensors."""
    copies = list(zip(*rings))
    wanted = min(ENOUGH_LAUNCHES, -(-ENOUGH_BYTES // sum(cold.nbytes for cold in copies[0])))
    launches = -(-wanted // len(copies)) * len(copies)
    sets = [inputs.clone() for _ in range(INPUT_SETS)]
    call(sets[0], *copies[0])
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for launch in range(launches):
            call(sets[launch % INPUT_SETS], *copies[launch % len(copies)])

    def replay(times: int) -> list[float]:
        events = [torch.cuda.Event(enable_timing=True) for _ in range(times + 1)]
        for event in events:
            graph.replay()
            event.record()
        torch.cuda.synchronize()
        return [start.elapsed_time(end) for start, end in zip(events, events[1:])]

    replay(int(WARM_UP_MS / replay(1)[0]) + 1)
    return statistics.median(replay(REPLAYS)) * 1000 / launches


def lm_head(rows: int, cols: int) -> dict[str, float]:
    return {"F.linear": time_cold(F.linear, uniform(1, 1, cols), ring(1, rows, cols))}


def attention_decode(heads: int, kv_heads: int, length: int) -> dict[str, float]:
    q = uniform(4, 1, heads, 1, 128)
    k, v = (ring(1, 1, kv_heads, length, 128) for _ in "kv")
    attend = partial(F.scaled_dot_product_attention, enable_gqa=True)
    times = {}
    for name, backend in ("cuDNN", SDPBackend.CUDNN_ATTENTION), ("flash", SDPBackend.FLASH_ATTENTION):
        with sdpa_kernel(backend):
            times[name] = time_cold(attend, q, k, v)
    return times


def norm_quant(tokens: int, n: int) -> dict[str, float]:
    def plain(x, gain):
        y = F.rms_norm(x.float(), (n,), gain.float(), 1e-5)
        scale = y.abs().amax(-1, keepdim=True).clamp(min=1e-5) / 127
        return (y / scale).round().to(torch.int8), scale

    compiled = torch.compile(plain, dynamic=False)
    return {"torch.compile": time_cold(compiled, uniform(4, tokens, n), ring(2, n))}


PEERS = {
    "lm-head": (lm_head, ["128256x2560"]),
    "attention-decode": (attention_decode, [f"20x5x{n}" for n in (128, 512, 2048, 4096, 8192)]),
    "norm-quant": (norm_quant, ["1x2560", "1x6912"]),
}

if __name__ == "__main__":
    times = {
        operation: {size: peer(*map(int, size.split("x"))) for size in sizes}
        for operation, (peer, sizes) in PEERS.items()
    }
    print(json.dumps({"torch": torch.__version__, "gpu": torch.cuda.get_device_name(), "times": times}))
