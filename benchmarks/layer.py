"""The PyTorch layer beside pytorch-crf, on the CPU or a GPU:  python benchmarks/layer.py [cuda]"""

import statistics
import sys
import time

import torch
import torchcrf

from structseq.layers.torch import CRFLayer

SHAPES = [(32, 60, 17), (8, 512, 9), (32, 60, 100)]  # batch, steps, labels
ROUNDS = 15
DEVICE = sys.argv[1] if len(sys.argv) > 1 else "cpu"
CLOCK = time.process_time if DEVICE == "cpu" else time.perf_counter


def median_milliseconds(jobs):
    """The jobs take turns, so that a change in the machine's load falls on them all."""
    seconds = {name: [] for name in jobs}
    for _ in range(ROUNDS):
        for name, job in jobs.items():
            start = CLOCK()
            job()
            torch.get_device_module(DEVICE).synchronize()
            seconds[name].append(CLOCK() - start)
    return {name: 1000 * statistics.median(each) for name, each in seconds.items()}


def report(task, jobs):
    times = median_milliseconds(jobs)
    for name, each in times.items():
        print(f"  {task:18}{name:14}{each:8.2f} ms {times['pytorch-crf'] / each:6.1f} times")


def compare(batch, steps, n_labels):
    peer = torchcrf.CRF(n_labels, batch_first=True).to(DEVICE)
    layers = {"CRFLayer": CRFLayer(n_labels).to(DEVICE)}
    if DEVICE == "cpu":
        layers["no kernels"] = CRFLayer(n_labels, use_kernels=False)
    weights = [peer.transitions, peer.start_transitions, peer.end_transitions]
    for layer in layers.values():
        layer.transitions, layer.start, layer.end = weights
    scores = torch.randn(batch, steps, n_labels, requires_grad=True, device=DEVICE)
    labels = torch.randint(n_labels, (batch, steps), device=DEVICE)
    mask = torch.ones(batch, steps, dtype=torch.bool, device=DEVICE)

    def loss_and_gradient(layer):
        loss = -layer(scores, labels, mask).sum()
        return loss, *torch.autograd.grad(loss, [scores, *weights])

    for layer in layers.values():
        ours, theirs = loss_and_gradient(layer), loss_and_gradient(peer)
        torch.testing.assert_close(ours, theirs, rtol=1e-3, atol=1e-2)

    print(f"batch {batch}, {steps} steps, {n_labels} labels")
    layers["pytorch-crf"] = peer
    training = {name: lambda each=each: loss_and_gradient(each) for name, each in layers.items()}
    report("loss and gradient", training)
    decoding = {name: lambda each=each: each.decode(scores, mask) for name, each in layers.items()}
    with torch.no_grad():
        report("decoding", decoding)


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.set_num_threads(1)
    for shape in SHAPES:
        compare(*shape)
