"""NumPy programs in the manner of NPBench. Each runs as it stands, and DaCe also saves it as an SDFG."""

import dace
import numpy as np
from dace import complex128 as c128
from dace import float32 as f32
from dace import float64 as f64
from dace import int32 as i32
from dace import int64 as i64

M, N, K, T = (dace.symbol(name, dtype=dace.int64) for name in "MNKT")

SIZES = {"M": 11, "N": 14, "K": 6, "T": 3}


@dace.program
def adi_sweep(u: f64[N, N], p: f64[N, N], q: f64[N, N]):
    for j in range(1, N - 1):
        p[1:-1, j] = -0.3 / (0.2 * p[1:-1, j - 1] + 2.0)
        q[1:-1, j] = (u[j, :-2] + 2.0 * u[j, 1:-1] - u[j, 2:] - 0.2 * q[1:-1, j - 1]) / (0.2 * p[1:-1, j - 1] + 2.0)
    for j in range(N - 2, 0, -1):
        u[j, 1:-1] = p[1:-1, j] * u[j + 1, 1:-1] + q[1:-1, j]


@dace.program
def arc_distance(a: f64[N], b: f64[N], c: f64[N], d: f64[N]):
    h = np.sin((c - a) / 2) ** 2 + np.cos(a) * np.cos(c) * np.sin((d - b) / 2) ** 2
    return 2 * np.arctan2(np.sqrt(h), np.sqrt(1 - h))


@dace.program
def batch_norm(x: f32[3, M, K, 4]):
    mean = np.ndarray((1, M, K, 4), dtype=np.float32)
    mean[:] = np.mean(x, axis=0)
    std = np.ndarray((1, M, K, 4), dtype=np.float32)
    std[:] = np.sqrt(np.sum((x - mean) * (x - mean), axis=0) / np.float32(3))
    return (x - mean) / np.sqrt(std + 1e-2), np.reshape(x, (3, M * K * 4)) * 2


@dace.program
def bicg(a: f64[N, M], p: f64[M], r: f64[N]):
    return r @ a, a @ p


@dace.program
def cavity_pressure(p: f64[M, N], b: f64[M, N], dx: f64):
    for _ in range(T):
        old = p.copy()
        p[1:-1, 1:-1] = (old[1:-1, 2:] + old[1:-1, :-2] + old[2:, 1:-1] + old[:-2, 1:-1]) / 4 - dx**2 * b[1:-1, 1:-1]
        p[:, -1] = p[:, -2]
        p[0, :] = p[1, :]
        p[-1, :] = 0


@dace.program
def cholesky(a: f64[N, N]):
    for i in range(N):
        a[i, i] += 20.0
    a[0, 0] = np.sqrt(a[0, 0])
    for i in range(1, N):
        a[i, 0] /= a[0, 0]
        for j in range(1, i):
            a[i, j] -= np.dot(a[i, :j], a[j, :j])
            a[i, j] /= a[j, j]
        a[i, i] -= np.dot(a[i, :i], a[i, :i])
        a[i, i] = np.sqrt(a[i, i])


@dace.program
def clipped_sum(a: i64[M, N], b: i64[M, N], scale: i64):
    return np.minimum(np.maximum(a, 2), 10) * scale + b * 3 + (a ^ b) + (b >> 1)


@dace.program
def collatz(a: i64[N], out: i32[N]):
    for i in dace.map[0:N]:
        n = a[i] + 1
        steps = 0
        while n != 1:
            if n % 2 == 0:
                n = n // 2
            else:
                n = 3 * n + 1
            steps += 1
        out[i] = steps


@dace.program
def complex_power(z: c128[M, N], w: c128[N]):
    return np.abs(z * z + np.exp(1j * z) / (w + 3.0)), z @ w


@dace.program
def concatenation(a: f64[M, N], b: f64[K, N]):
    return np.concatenate((a, b), axis=0), np.stack((a, a * 2))


@dace.program
def conjugate_gradients(a: f64[M, M], b: f64[M], x: f64[M]):
    s = a @ np.transpose(a) + 5 * np.identity(M)
    r = b - s @ x
    p = r.copy()
    rs = r @ r
    it = 0
    while rs > 1e-6 and it < 4:
        q = s @ p
        al = rs / (p @ q)
        x += al * p
        r -= al * q
        new = r @ r
        p[:] = r + (new / rs) * p
        rs = new
        it += 1


@dace.program
def conv2d(image: f32[M, N, K], weights: f32[3, 3, K], out: f32[M - 2, N - 2]):
    for i in range(M - 2):
        for j in range(N - 2):
            out[i, j] = np.sum(image[i : i + 3, j : j + 3, :] * weights)


@dace.program
def correlation(data: f64[N, M]):
    mean = np.mean(data, axis=0)
    np.subtract(data, mean, out=data)
    deviation = np.sqrt(np.mean(data * data, axis=0))
    deviation[deviation <= 0.28] = 1.0
    np.divide(data, deviation, out=data)
    return np.transpose(data) @ data


@dace.program
def covariance(data: f64[N, M]):
    mean = np.mean(data, axis=0)
    data -= mean
    c = np.zeros((M, M), dtype=data.dtype)
    for i in range(M):
        c[i, i:M] = data[:, i] @ data[:, i:M] / (N - 1.0)
        c[i:M, i] = c[i, i:M]
    return c


@dace.program
def crc(data: i32[N], out: i32[1]):
    state = 0xFFFF
    for i in range(N):
        byte = data[i] & 0xFF
        for _ in range(8):
            if (state & 1) ^ (byte & 1):
                state = (state >> 1) ^ 0x8408
            else:
                state >>= 1
            byte >>= 1
    out[0] = state


@dace.program
def deriche(alpha: f64, img: f64[M, N]):
    k = (1.0 - np.exp(-alpha)) / (1.0 + alpha * np.exp(-alpha))
    b = 2.0 ** (-alpha)
    y = np.empty_like(img)
    y[:, 0] = k * img[:, 0]
    for j in range(1, N):
        y[:, j] = k * img[:, j] + b * y[:, j - 1]
    z = np.empty_like(img)
    z[-1, :] = 0.0
    for i in range(M - 2, -1, -1):
        z[i, :] = k * y[i + 1, :] + b * z[i + 1, :]
    return y + z


@dace.program
def doitgen(a: f64[M, K, N], c: f64[N, N]):
    for r in range(M):
        a[r, :, :] = a[r] @ c


@dace.program
def durbin(r: f64[N], y: f64[N]):
    alpha = -0.1 * r[0]
    beta = 1.0
    y[0] = alpha
    flipped = np.zeros_like(y)
    for k in range(1, N):
        beta *= 1.0 - alpha * alpha
        for i in dace.map[0:k]:
            flipped[i] = y[k - 1 - i]
        alpha = -0.1 * (r[k] + np.dot(r[:k], flipped[:k])) / beta
        y[:k] += alpha * flipped[:k]
        y[k] = alpha


@dace.program
def early_exits(a: f64[N], out: f64[N]):
    for t in range(N):
        if a[t] < 0.2:
            continue
        out += a * t
        if np.sum(out) > 100.0:
            break
    if out[0] > 1e9:
        return
    out[0] = -1.0


@dace.program
def fdtd2d(ex: f64[M, N], ey: f64[M, N], hz: f64[M, N], source: f64[T]):
    for t in range(T):
        ey[0, :] = source[t]
        ey[1:, :] -= 0.5 * (hz[1:, :] - hz[:-1, :])
        ex[:, 1:] -= 0.5 * (hz[:, 1:] - hz[:, :-1])
        hz[:-1, :-1] -= 0.7 * (ex[:-1, 1:] - ex[:-1, :-1] + ey[1:, :-1] - ey[:-1, :-1])


@dace.program
def floyd_warshall(path: i32[N, N]):
    for k in range(N):
        path[:] = np.minimum(path[:], np.add.outer(path[:, k], path[k, :]))


@dace.program
def gemver(alpha: f64, a: f64[M, N], u: f64[M], v: f64[N], w: f64[M], x: f64[N]):
    a += np.multiply.outer(u, v)
    x += 0.5 * u @ a + v
    w += alpha * a @ x


@dace.program
def generators(a: f64[M, M]):
    return np.identity(M) + a, np.arange(M) * 2, np.flip(a, axis=0), np.full((M, K), 2.5), np.linspace(0.0, 1.0, 7)


@dace.program
def gram_schmidt(a: f64[N, K]):
    q = np.zeros_like(a)
    r = np.zeros((K, K), dtype=np.float64)
    for k in range(K):
        r[k, k] = np.sqrt(np.dot(a[:, k], a[:, k]))
        q[:, k] = a[:, k] / r[k, k]
        for j in range(k + 1, K):
            r[k, j] = np.dot(q[:, k], a[:, j])
            a[:, j] -= q[:, k] * r[k, j]
    return q, r


@dace.program
def histogram(radius: f64[N], weight: f64[N], bins: f64[K]):
    for i in range(K):
        inside = np.logical_and(i / 6.0 <= radius, radius < (i + 1) / 6.0)
        bins[i] = np.sum(np.where(inside, weight, 0.0))


@dace.program
def layer_norm(x: f32[M, K, N], gain: f32[N]):
    centered = x - np.mean(x, axis=2)[:, :, None]
    return centered / np.sqrt(np.mean(centered * centered, axis=2)[:, :, None] + np.float32(1e-5)) * gain


@dace.program
def lu(a: f64[M, M]):
    for i in range(M):
        a[i, i] += 20.0
    for i in range(M):
        for j in range(i):
            a[i, j] -= a[i, :j] @ a[:j, j]
            a[i, j] /= a[j, j]
        for j in range(i, M):
            a[i, j] -= a[i, :i] @ a[:i, j]


@dace.program
def max_pool(x: f32[2 * M, 2 * K], out: f32[M, K]):
    for i in range(M):
        for j in range(K):
            out[i, j] = max(
                max(x[2 * i, 2 * j], x[2 * i + 1, 2 * j]), max(x[2 * i, 2 * j + 1], x[2 * i + 1, 2 * j + 1])
            )


@dace.program
def mlp(x: f32[M, N], w1: f32[N, K], b1: f32[K], w2: f32[K, N]):
    logits = np.maximum(x @ w1 + b1, np.float32(0)) @ w2
    powers = np.exp(logits - np.maximum.reduce(logits, axis=-1, keepdims=True))
    return powers / np.add.reduce(powers, axis=-1, keepdims=True)


@dace.program
def nbody_forces(x: f64[N], y: f64[N], mass: f64[N]):
    dx = np.add.outer(-x, x)
    dy = np.add.outer(-y, y)
    inverse_cube = (dx**2 + dy**2 + 0.01) ** -1.5
    return (dx * inverse_cube) @ mass, (dy * inverse_cube) @ mass


@dace.program
def nussinov(sequence: i32[M], table: i32[M, M]):
    for i in range(M - 2, -1, -1):
        for j in range(i + 1, M):
            table[i, j] = np.maximum(table[i, j - 1], table[i + 1, j])
            if i < j - 1 and (sequence[i] + sequence[j]) % 3 == 0:
                table[i, j] = np.maximum(table[i, j], table[i + 1, j - 1] + 1)
            for k in range(i + 1, j):
                table[i, j] = np.maximum(table[i, j], table[i, k] + table[k + 1, j])


@dace.program
def reshaped_batches(a: f64[K, M, N], b: f64[K, N, M]):
    products = a @ b
    flat = np.reshape(products, (K, M * M))
    return np.max(flat, axis=1), np.transpose(products, (2, 0, 1))


@dace.program
def rolled(a: f64[M, N], v: f64[N]):
    return np.roll(a, 2, axis=1) + np.broadcast_to(v, (M, N)), np.where(a > 0.5, a, v)


@dace.program
def seidel2d(a: f64[N, N]):
    for i in range(1, N - 1):
        a[i, 1:-1] += a[i - 1, :-2] + a[i - 1, 1:-1] + a[i, 2:] + a[i + 1, 1:-1]
        for j in range(1, N - 1):
            a[i, j] += a[i, j - 1]
            a[i, j] /= 6.0


@dace.program
def sparse_rows(cols: i32[N], val: f64[N], x: f64[N], y: f64[M]):
    row = np.empty((M + 1,), dtype=np.int32)
    for i in range(M + 1):
        row[i] = i * i // 9
    for i in range(M):
        start = row[i]
        stop = row[i + 1]
        c = cols[start:stop]
        v = val[start:stop]
        y[i] = v @ x[c % N]


@dace.program
def symm(alpha: f64, c: f64[M, N], a: f64[M, M], b: f64[M, N]):
    t = np.empty((N,), dtype=c.dtype)
    c *= 0.5
    for i in range(M):
        for j in range(N):
            c[:i, j] += alpha * b[i, j] * a[i, :i]
            t[j] = b[:i, j] @ a[i, :i]
        c[i, :] += alpha * b[i, :] * a[i, i] + alpha * t


@dace.program
def syrk(alpha: f64, beta: f64, c: f64[N, N], a: f64[N, K]):
    for i in range(N):
        c[i, : i + 1] *= beta
        for k in range(K):
            c[i, : i + 1] += alpha * a[i, k] * a[: i + 1, k]


@dace.program
def tensor_dot(a: f64[K, M, N], b: f64[N, K, 3]):
    return np.tensordot(a, b, axes=([0, 2], [1, 0]))


@dace.program
def three_products(a: f64[M, K], b: f64[K, N], c: f64[N, K], d: f64[M, K], beta: f64):
    d[:] = 1.5 * a @ b @ c + beta * d


@dace.program
def trace_shift(a: f64[N, N]):
    trace = 0.0
    for i in range(N):
        trace += np.tanh(a[i, i])
    return a + trace


@dace.program
def triangle_sums(a: f64[M, M], s: f64[1], r: f64[M]):
    for i in dace.map[0:M]:
        for j in dace.map[0 : i + 1]:
            s[0] += a[i, j]
            r[j] += a[i, j] * 2


@dace.program
def triangular_solve(lower: f64[N, N], x: f64[N], b: f64[N]):
    x[0] = b[0] / (lower[0, 0] + 3.0)
    for i in range(1, N):
        x[i] = (b[i] - lower[i, :i] @ x[:i]) / (lower[i, i] + 3.0)


@dace.program
def trmm(alpha: f64, a: f64[M, M], b: f64[M, N]):
    for i in range(M):
        for j in range(N):
            b[i, j] += np.dot(a[i + 1 :, i], b[i + 1 :, j])
    b *= alpha
