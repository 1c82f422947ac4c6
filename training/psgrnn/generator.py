"""The SG module: pseudo-unknowns that are close to real bursts, yet recognisably not real."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..loop import Run

BATCH = 128
LEARNING_RATE = 1e-3
_STEP = (1, 2)


class Generator(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            *(nn.Conv2d(1, 32, _STEP, _STEP), nn.ReLU(), nn.BatchNorm2d(32)),
            *(nn.Conv2d(32, 64, _STEP, _STEP), nn.ReLU(), nn.BatchNorm2d(64)),
            *(nn.ConvTranspose2d(64, 32, _STEP, _STEP), nn.ReLU()),
            nn.ConvTranspose2d(32, 1, _STEP, _STEP),
        )

    def forward(self, signal: Tensor) -> Tensor:
        """Shapes: (windows, 2, samples) -> the same."""
        length = signal.shape[-1]
        return self.layers(functional.pad(signal, (0, -length % 4))[:, None])[:, 0, :, :length]


class Discriminator(nn.Module):
    def __init__(self, length: int, width: float) -> None:
        super().__init__()
        first, second = max(8, round(1024 * width)), max(8, round(512 * width))
        narrow, wide = max(2, round(32 * width)), max(2, round(64 * width))
        self.layers = nn.Sequential(
            *(nn.Conv2d(1, narrow, _STEP, _STEP), nn.LeakyReLU(0.2), nn.InstanceNorm2d(narrow)),
            *(nn.Conv2d(narrow, wide, _STEP, _STEP), nn.LeakyReLU(0.2), nn.InstanceNorm2d(wide), nn.Flatten()),
            *(
                nn.Linear(wide * 2 * (length // 4), first),
                nn.LeakyReLU(0.2),
                nn.LayerNorm(first, elementwise_affine=False),
            ),
            *(nn.Linear(first, second), nn.LeakyReLU(0.2), nn.LayerNorm(second, elementwise_affine=False)),
            nn.Linear(second, 1),
        )

    def forward(self, signal: Tensor) -> Tensor:
        """The logit of being real; the losses apply Table 1's sigmoid."""
        return self.layers(signal[:, None]).float()


def discriminator_loss(real_logits: Tensor, fake_logits: Tensor) -> Tensor:
    """Equation 2: -log D(x) - log(1 - D(G(x)))."""
    return (functional.softplus(-real_logits) + functional.softplus(fake_logits)).mean()


def generator_loss(real: Tensor, fake: Tensor, fake_logits: Tensor) -> Tensor:
    """Equation 3: the mean square error, and -log(1 - D(G(x))), which wants the copy to be found out."""
    return functional.mse_loss(fake.float(), real) + functional.softplus(fake_logits).mean()


def pseudo_unknowns(signal: Tensor, width: float, epochs: int, run: Run) -> Tensor:
    """Train the pair, and return one generated copy of each window."""
    generator, discriminator = Generator().to(run.device), Discriminator(signal.shape[-1], width).to(run.device)
    optimisers = [torch.optim.Adam(part.parameters(), LEARNING_RATE, fused=True) for part in (generator, discriminator)]
    for _ in run.rounds("generator", epochs, generator, discriminator, *optimisers):
        losses = []
        for batch in torch.randperm(len(signal), device=run.device).tensor_split(-(-len(signal) // BATCH)):
            real = signal[batch]
            with run.mixed_precision():
                fake = generator(real)
                judging = discriminator_loss(*discriminator(torch.cat([real, fake.detach()])).chunk(2))
            optimisers[1].zero_grad()
            judging.backward()
            optimisers[1].step()
            with run.mixed_precision():
                copying = generator_loss(real, fake, discriminator(fake))
            optimisers[0].zero_grad()
            copying.backward(inputs=list(generator.parameters()))
            optimisers[0].step()
            losses.append(torch.stack([copying.detach(), judging.detach()]))
        for curve, value in zip(
            ("generator loss", "discriminator loss"), torch.stack(losses).mean(0).tolist(), strict=True
        ):
            run.record(curve, value)
    with torch.no_grad():
        return torch.cat([generator.eval()(part) for part in signal.split(BATCH)])
