"""Train a small unrolled network to reconstruct from few views, through the projector.

It is learned gradient descent (Adler and Öktem, Inverse Problems 33, 124007, 2017). FDK gives the
first image. Each step then shows a small network the image and what it leaves unexplained in the
data, and adds what the network returns.
"""

import conebeam as cb
import conebeam.torch
import torch
from torch import nn

device = "cuda" if torch.cuda.is_available() else "cpu"
geometry = cb.Geometry.circular(
    views=15, detector=(48, 1), pixel=1.5, source_axis=100, source_detector=150
)
grid = cb.Grid(size=(32, 32, 1))
A = conebeam.torch.Projector(geometry, grid)
fdk = conebeam.torch.Fdk(geometry, grid, filter="hann")


def random_discs(count):
    """Return a batch of (count, z, y, x). Its one slice serves the network as a channel."""
    x, y, radius, value = torch.rand(4, count, 4, 1, 1, device=device)
    axis = torch.arange(32, device=device)
    inside = torch.hypot(axis - 9 - 14 * x, axis[:, None] - 9 - 14 * y) < 2 + 5 * radius
    return (inside * value).sum(1, keepdim=True)


class Unrolled(nn.Module):
    def __init__(self, steps=2):
        super().__init__()
        self.steps = nn.ModuleList(
            nn.Sequential(nn.Conv2d(2, 12, 3, padding=1), nn.ReLU(), nn.Conv2d(12, 1, 3, padding=1))
            for _ in range(steps)
        )

    def forward(self, views):
        x = fdk(views)
        for step in self.steps:
            x = x + step(torch.cat([x, fdk(views - A(x))], dim=1))
        return x


torch.manual_seed(0)
network = Unrolled().to(device)
optimiser = torch.optim.Adam(network.parameters(), lr=1e-2)
for _ in range(60):
    truth = random_discs(4)
    loss = nn.functional.mse_loss(network(A(truth)), truth)
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()

with torch.no_grad():
    truth = random_discs(32)
    errors = {
        name: (method(A(truth)) - truth).square().mean().sqrt().item()
        for name, method in [("FDK", fdk), ("network", network)]
    }
for name, error in errors.items():
    print(f"{name}: the RMS error on new images is {error:.3f}")
