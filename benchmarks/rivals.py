"""Rival open-set methods on PSGRNN's own backbone, with as many gradient steps as it takes.

Each returns, for the test bursts, the nearest known emitter and a score that is larger for strangers.
"""

import numpy as np
import torch
from scipy.special import softmax
from scipy.stats import weibull_min
from tasks import carriers
from torch import nn
from torch.nn import functional

from emitterwatch.models.network.fingerprinter import Fingerprinter
from emitterwatch.models.network.table1 import DROPOUT, EMBEDDING
from emitterwatch.signals.arrays import group_means
from emitterwatch.training.psgrnn.class_loss import ClassLoss
from emitterwatch.training.psgrnn.generator import BATCH, LEARNING_RATE
from emitterwatch.training.psgrnn.method import learning_rate, network_input, settle_batch_norm
from emitterwatch.training.reference import learn_reference

LATENT = 32
TAIL = 20


class Rival(nn.Module):
    """A classifier that may also rebuild its input: from the embedding (SR2CNN) or a narrow side branch (CROSR)."""

    def __init__(self, kind, backbone, classes, length):
        super().__init__()
        self.kind, self.backbone = kind, backbone
        self.head = nn.Sequential(nn.Dropout(DROPOUT), nn.Linear(EMBEDDING, classes))
        self.centres = ClassLoss(classes, EMBEDDING, repel=False)
        self.lateral = nn.Conv1d(backbone.flat_size // (length // 16), LATENT, 1)
        self.expand = nn.Linear(EMBEDDING, LATENT * (length // 16))
        self.decoder = nn.Sequential(nn.ConvTranspose1d(LATENT, 16, 4, 4), nn.ReLU(), nn.ConvTranspose1d(16, 2, 4, 4))

    def forward(self, signal):
        maps = self.backbone.maps(signal)
        embedding = self.backbone.dense(maps.flatten(1))
        latent = self.lateral(maps).relu()
        return self.head(embedding).float(), embedding.float(), latent

    def loss(self, signal, labels):
        logits, embedding, latent = self(signal)
        loss = functional.cross_entropy(logits, labels)
        if self.kind == "plain":
            return loss
        code = self.expand(embedding).unflatten(1, (LATENT, -1))
        if self.kind == "sr2cnn":
            loss = loss + self.centres(embedding, labels)
            self.centres.update(embedding.detach(), labels)
        rebuilt = self.decoder(code + latent if self.kind == "crosr" else code).float()
        return loss + functional.mse_loss(rebuilt, signal[..., : rebuilt.shape[-1]])


def _outputs(kind, seen, parts, recipe, run):
    """Train on `seen`; give (logits, embedding, pooled latent) per burst for each of `parts`."""
    torch.manual_seed(run.seed)
    reference = learn_reference(seen.windows.samples, seen.profile, decimate=False)
    module = Fingerprinter(reference, "psgrnn", width=recipe.width).to(run.device)
    rival = Rival(kind, module.network, len(seen.names), seen.profile.window).to(run.device)
    signal = network_input(module, seen.windows.samples, run.device)
    labels = torch.tensor(np.repeat(seen.labels, seen.windows.counts), device=run.device)
    optimiser = torch.optim.Adam(rival.parameters(), LEARNING_RATE, fused=True)
    epochs = 2 * recipe.epochs  # PSGRNN's epochs are twice as long, with their generated copies
    for epoch in run.rounds(kind, epochs):
        optimiser.param_groups[0]["lr"] = learning_rate(epoch, epochs)
        for batch in torch.randperm(len(signal), device=run.device).tensor_split(-(-len(signal) // BATCH)):
            with run.mixed_precision():
                loss = rival.loss(signal[batch], labels[batch])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
    settle_batch_norm(rival.eval().backbone, signal)

    @torch.no_grad()
    def of(data):
        results = [rival(part) for part in network_input(module, data.windows.samples, run.device).split(BATCH)]
        logits, embedding, latent = (torch.cat(column) for column in zip(*results, strict=True))
        return [group_means(x.cpu().numpy(), data.windows.counts) for x in (logits, embedding, latent.amax(2))]

    return [of(part) for part in parts]


def _openmax(train_vectors, labels, vectors, logits):
    """Log-odds of the unknown class, after each logit has given it the share that its Weibull tail doubts."""
    doubts = []
    for label in range(logits.shape[1]):
        own = train_vectors[labels == label]
        tail = np.sort(np.linalg.norm(own - own.mean(0), axis=1))[-TAIL:]
        shape, _, scale = weibull_min.fit(tail, floc=0)
        doubts.append(weibull_min.cdf(np.linalg.norm(vectors - own.mean(0), axis=1), shape, 0, scale))
    ranks = np.argsort(np.argsort(-logits, axis=1), axis=1)
    top = min(3, logits.shape[1])
    given = logits * np.array(doubts).T * (top - ranks).clip(0) / top
    return given.sum(1) - (logits - given).max(1)


def softmax_and_openmax(seen, parts, recipe, run):
    (train_logits, *_), *rest = _outputs("plain", seen, [seen, *parts], recipe, run)
    logits = [outputs[0].astype(float) for outputs in rest]
    return {
        "softmax": [(x.argmax(1), np.log(np.sort(softmax(x, axis=1))[:, :-1].sum(1) + 1e-300)) for x in logits],
        "openmax": [(x.argmax(1), _openmax(train_logits, seen.labels, x, x)) for x in logits],
    }


def crosr(seen, parts, recipe, run):
    train, *rest = _outputs("crosr", seen, [seen, *parts], recipe, run)
    joint = np.hstack(train[::2])
    return {"crosr": [(x[0].argmax(1), _openmax(joint, seen.labels, np.hstack(x[::2]), x[0])) for x in rest]}


def sr2cnn(seen, parts, recipe, run):
    """Distance to each centre in units of that class's own spread."""
    (_, train, _), *rest = _outputs("sr2cnn", seen, [seen, *parts], recipe, run)
    owns = [train[seen.labels == label] for label in range(len(seen.names))]
    distances = [
        np.array([np.linalg.norm(x - own.mean(0), axis=1) / np.sqrt(own.var(0).sum() + 1e-9) for own in owns]).T
        for _, x, _ in rest
    ]
    return {"sr2cnn": [(x.argmin(1), x.min(1)) for x in distances]}


def carrier_alone(seen, parts, recipe, run):
    centres = np.array([np.median(carriers(seen)[seen.labels == label]) for label in range(len(seen.names))])
    distances = [np.abs(carriers(part)[:, None] - centres) for part in parts]
    return {"carrier": [(x.argmin(1), x.min(1)) for x in distances]}


RIVALS = {"softmax": softmax_and_openmax, "sr2cnn": sr2cnn, "crosr": crosr, "carrier": carrier_alone}
