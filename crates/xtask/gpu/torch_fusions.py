"""The fusions of `../fusions`, as a user of PyTorch would write them."""

import torch
from torch import Tensor
from torch.nn import functional

Outputs = tuple[Tensor, ...]


def batchnorm_channels_last(x: Tensor, weight: Tensor, bias: Tensor) -> Outputs:
    variance, mean = torch.var_mean(x.float(), (0, 1, 2), correction=0)
    scale = torch.rsqrt(variance + 1e-5)
    return torch.relu((x.float() - mean) * (scale * weight) + bias).half(), mean, scale


def bias_gelu(x: Tensor, bias: Tensor) -> Outputs:
    return (functional.gelu(x.float() + bias.float(), approximate="tanh").bfloat16(),)


def center_then_normalize(x: Tensor) -> Outputs:
    centered = x - x.mean(0)
    return (centered / (centered * centered).sum(1, keepdim=True).sqrt(),)


def cross_entropy(logits: Tensor, labels: Tensor) -> Outputs:
    return functional.cross_entropy(logits.float(), labels), logits.float().logsumexp(1)


def dropout_softmax_backward_long(gradient: Tensor, y: Tensor, mask: Tensor) -> Outputs:
    return softmax_backward(gradient.float() * mask * 1.25, y)


def layernorm(x: Tensor, weight: Tensor, bias: Tensor) -> Outputs:
    variance, mean = torch.var_mean(x.float(), 1, correction=0, keepdim=True)
    scale = torch.rsqrt(variance + 1e-5)
    return ((x.float() - mean) * scale * weight.float() + bias.float()).bfloat16(), mean, scale


def layernorm_backward(gradient: Tensor, x: Tensor, mean: Tensor, scale: Tensor, weight: Tensor) -> Outputs:
    gradient, normal = gradient.float(), (x.float() - mean[:, None]) * scale[:, None]
    weighted = gradient * weight.float()
    inner = weighted - weighted.mean(1, keepdim=True) - normal * (weighted * normal).mean(1, keepdim=True)
    return (scale[:, None] * inner).bfloat16(), (gradient * normal).sum(0).bfloat16(), gradient.sum(0).bfloat16()


def rmsnorm(x: Tensor, weight: Tensor, epsilon: float) -> Outputs:
    scale = torch.rsqrt(x.float().pow(2).mean(2, keepdim=True) + epsilon)
    return (x.float() * scale * weight.float()).bfloat16(), scale


def rope(x: Tensor, cosine: Tensor, sine: Tensor) -> Outputs:
    heads = x.unflatten(2, (4, 64)).transpose(1, 2).float()
    rotated = torch.cat((-heads[..., 32:], heads[..., :32]), -1)
    return ((heads * cosine.float() + rotated * sine.float()).bfloat16(),)


def softmax(x: Tensor) -> Outputs:
    return (x.softmax(1),)


def softmax_backward(gradient: Tensor, y: Tensor) -> Outputs:
    gradient, y = gradient.float(), y.float()
    return ((y * (gradient - (gradient * y).sum(1, keepdim=True))).bfloat16(),)


def swiglu(gate: Tensor, x: Tensor) -> Outputs:
    return ((functional.silu(gate.float()) * x.float()).half(),)


def transpose_add(x: Tensor, y: Tensor) -> Outputs:
    total = y + x.transpose(1, 2)
    return total.relu(), total > 0


def var_mean(x: Tensor) -> Outputs:
    return torch.var_mean(x, 1)
