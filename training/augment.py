"""Changes to training windows: those that make another transmitter, and those that must not matter.

Windows here are complex tensors of unit power without their carrier, shaped (groups, members, samples).
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

from ..models.network.alignment import Reference


def _normal(like: Tensor, *shape: int) -> Tensor:
    return torch.randn(*shape, dtype=torch.complex64, device=like.device)


def _uniform(like: Tensor, *shape: int) -> Tensor:
    return torch.rand(*shape, device=like.device)


def _turn(angle: Tensor) -> Tensor:
    return torch.complex(angle.cos(), angle.sin())


def _slope(windows: Tensor) -> Tensor:
    return functional.pad(windows[..., 2:] - windows[..., :-2], (1, 1)) / 2


def other_hardware(windows: Tensor, reference: Reference, strength: Tensor) -> Tensor:
    """Pseudo-unknowns: every group passes through one more, made-up transmitter. Shape of `strength`: (groups,)."""
    groups, _, length = windows.shape

    def draw(spread: float) -> Tensor:
        used = _uniform(windows, groups, 1, 1) < 0.5
        return _normal(windows, groups, 1, 1) * used * spread * strength[:, None, None]

    since_on = (torch.arange(length, device=windows.device) - reference.lead).clamp(min=0)
    settling = (length - reference.lead) * 0.02 * 15 ** _uniform(windows, groups, 1, 1)
    transient = draw(0.2) * torch.exp(-since_on / settling)
    amplitude = windows.abs()
    height = amplitude / (amplitude**3).mean(-1, keepdim=True)
    gain = 1 + transient + draw(0.06) * height.clamp(max=1.5) ** 2
    changed = windows * gain + draw(0.03) * windows.conj() + draw(0.03) * (since_on > 0)
    if reference.dispersive:
        return changed
    # Rising and falling edges move and pull the phase, and a frequency modulator's deviation changes.
    edge = _slope(amplitude)
    direction = windows / (amplitude + 1e-3)
    changed = changed + direction * (draw(0.6) * edge.clamp(min=0) + draw(0.6) * edge.clamp(max=0))
    changed = changed + draw(0.15).real * _slope(_slope(windows))
    # The turn-on comes earlier or later than the rest.
    index = torch.arange(length, device=windows.device)
    rest = reference.lead + _uniform(windows, groups, 1, 1) * 0.3 * (length - reference.lead)
    shift = (draw(0.02).real * min(length, 256)).round().long()
    return changed.gather(2, torch.where(index < rest, index + shift, index).clamp(0, length - 1).expand_as(changed))


def other_channel(windows: Tensor, reference: Reference) -> Tensor:
    """The same transmitter with other timing and, where they matter, other echoes."""
    *batch, length = windows.shape
    frequencies = torch.fft.fftfreq(length + 16, device=windows.device)
    response = _turn(
        2 * math.pi * frequencies * (_uniform(windows, *batch, 1) - 0.5) * (3 if reference.dispersive else 1)
    )
    if reference.dispersive:
        delays = torch.arange(1, 5, device=windows.device)
        echoes = _normal(windows, *batch, 4) * 0.35 * torch.exp(-(delays - 1) / 2.5)
        response = response * (1 + echoes @ _turn(-2 * math.pi * delays[:, None] * frequencies))
    # Continuing the ends keeps the delay from inventing an edge there.
    padded = torch.cat([windows[..., :1].expand(*batch, 8), windows, windows[..., -1:].expand(*batch, 8)], -1)
    return torch.fft.ifft(torch.fft.fft(padded) * response)[..., 8:-8]


def clipped(windows: Tensor, channel: float = 1.0) -> Tensor:
    """About half the windows overdrive the converter, which clips I and Q at whatever phase the carrier has."""
    *batch, length = windows.shape
    index = torch.arange(length, device=windows.device)
    carrier = _turn(2 * math.pi * (_uniform(windows, *batch, 1) + index * (_uniform(windows, *batch, 1) - 0.5) / 10))
    limit = windows.abs().amax(-1, keepdim=True) * (0.3 + 1.2 * _uniform(windows, *batch, 1))
    heard = windows * carrier
    lost = torch.complex(heard.real.clamp(-limit, limit), heard.imag.clamp(-limit, limit)) * carrier.conj() - windows
    return windows + _low_passed(lost, channel)


def cleaner(windows: Tensor, means: Tensor) -> Tensor:
    """About half the windows move towards their emitter's mean, and so shed the noise and clipping of their session.

    A window that is unlike the mean, as one that holds a payload is, stays.
    """
    match = (windows * means.conj()).mean(-1, keepdim=True) / means.abs().square().mean(-1, keepdim=True)
    explained = (means * match).abs().square().mean(-1, keepdim=True)
    share = (2 * _uniform(windows, *windows.shape[:-1], 1) - 0.7).clamp(0, 1) * (explained > 0.8)
    return windows + share * (means * match - windows)


def other_filter(windows: Tensor) -> Tensor:
    """Another receiver's response, or the same one elsewhere in its band: a tilt and a droop."""
    *batch, _ = windows.shape
    slope = _slope(windows)
    return windows + 0.05 * (_normal(windows, *batch, 1) * slope + _normal(windows, *batch, 1).real * _slope(slope))


def other_session(windows: Tensor, reference: Reference, channel: float) -> Tensor:
    """The same transmitter on another day: timing, echoes, the receiver's filter and its gain."""
    windows = other_channel(windows, reference)
    return windows if reference.dispersive else clipped(other_filter(windows), channel)


def _low_passed(windows: Tensor, width: float) -> Tensor:
    if width >= 1:
        return windows
    passed = torch.fft.fftfreq(windows.shape[-1], device=windows.device).abs() <= width / 2
    return torch.fft.ifft(torch.fft.fft(windows) * passed)


def with_noise(windows: Tensor, share: Tensor | float, channel: float = 1.0) -> Tensor:
    """Add noise with `share` of each window's power, which is white over `channel` cycles per sample about zero."""
    level = (windows.real**2 + windows.imag**2).mean(-1, keepdim=True)
    noise = _normal(windows, *windows.shape)
    if channel < 1:
        passed = torch.fft.fftfreq(windows.shape[-1], device=windows.device).abs() <= channel / 2
        noise = torch.fft.ifft(noise * passed / passed.float().mean().sqrt(), norm="ortho")
    return windows + noise * (level * share).sqrt()
