"""The expressions that `sweep_programs` exports, one to a line. It describes their inputs."""

ELEMENTWISE = """
x.abs(), x.acos(), (p + 1).acosh(), x.asin(), x.asinh(), x.atan(), x.atanh(), x.atan2(y)
x.cos(), x.cosh(), x.sin(), x.sinh(), x.tan(), x.tanh(), x.erf(), x.exp(), x.expm1(), x.exp2()
p.log(), p.log2(), p.log10(), p.log1p(), p.sqrt(), p.rsqrt(), p.reciprocal(), x.sigmoid()
x.ceil(), x.floor(), x.round(), x.round(decimals=1), x.trunc(), x.frac(), x.sign(), -x, x.square()
x.signbit(), x.rad2deg(), x.deg2rad(), x.angle(), n.sign(), n.abs(), n.exp(), n.sigmoid()
x + y, x.add(y, alpha=2), x.sub(y, alpha=0.5), 1 - x, x * y, x / y, 2 / x, x + n, n + 1.5, n * m
n / 2, n // 3, n // -2, n % 3, n % -3, n.fmod(3), n.div(2, rounding_mode="trunc"), x // 0.3
x.div(y, rounding_mode="floor"), x.div(y, rounding_mode="trunc"), x % 0.3, x.fmod(y)
x**2, x**3, p**0.5, p**-1.5, 2**x, p**y, n**2, p.float_power(2), n.int() + n.sum(), m + m, m * 2
x.half() * 3, x.double() + y, n.to(torch.uint8) + n.to(torch.int8), x.half() + y.sum()
x.maximum(y), x.minimum(y), torch.max(x, y), q.fmax(y), q.fmin(y), q.maximum(y), x.hypot(y)
x.copysign(y), x.logaddexp(y), x.logaddexp2(y), x.xlogy(p), x.ldexp(n), x.round().heaviside(y)
x.clamp(-0.5, 0.5), x.clamp(min=0), x.clamp(max=y), x.clamp_min(0.1), n.clamp(-1, 2), n.clamp(0.5)
x.addcmul(y, p, value=2), x.addcdiv(y, p), x.lerp(y, 0.3), x.lerp(y, p)
q.nan_to_num(), q.nan_to_num(1, 2, 3), q.isnan(), q.isinf(), q.isfinite(), q.isposinf(), q.sign()
n & 3, n | n.abs(), n ^ 5, ~n, n << 2, n >> 1, m & (x > 0), m | (x > 0), m ^ True, ~m
x == y, x != y, x < y, x <= 0.5, x > n, n >= 0.5, q != q, x.isclose(y, atol=0.5), torch.isin(n, i)
x.logical_and(m), n.logical_or(m), n.logical_xor(m), n.logical_not()
x.where(m, y), torch.where(m, 1, 0), torch.where(m, n, 0.5), x.masked_fill(m[0], -torch.inf)
x.tril(), x.triu(1), m.tril(-1)
(x * 3).erfc(), (p / 1.2).erfinv(), (x * 5).lgamma(), (x * 5).digamma(), p.logit(0.2), x.sinc()
torch.special.entr(p), torch.special.ndtr(x), torch.special.xlog1py(x, p)
F.relu(x), F.relu6(x * 5), F.elu(x, 0.5), F.selu(x), F.celu(x, 2), F.gelu(x), F.silu(x), F.mish(x)
F.gelu(x, approximate="tanh"), F.hardtanh(x), F.hardswish(x), F.hardsigmoid(x), F.leaky_relu(x, 0.2)
F.softplus(x), F.softplus(x, 2, 1), F.logsigmoid(x), F.softsign(x), F.tanhshrink(x), F.rrelu(x)
F.hardshrink(x), F.softshrink(x), F.threshold(x, 0.1, 5), F.glu(x), n.relu()
F.dropout(x, 0.5, False)
x.softmax(1), x.log_softmax(-1), F.softmin(x, 0), x.softmax(0, torch.float64)
"""

REDUCTIONS = """
x.sum(), x.sum(1), x.sum((0, 2), True), m.sum(), n.int().sum(0), x.mean(), x.mean(-1), x.prod(1)
x.max(), x.min(), x.amax((0, 1)), x.amin(1, True), *x.max(1), *x.min(-1, True), *x.aminmax(dim=0)
x.argmax(), x.argmin(1), x.argmax(-1, True), m.any(), m.all(), m.any(1), n.all((0, 2), True)
n.count_nonzero(), n.count_nonzero(1), q.nansum(1), q.nanmean(0), x.logsumexp(1), x.sum().sum(0)
x.var(), x.var(1), x.var((0, 1), correction=0), x.std(-1, keepdim=True), *torch.var_mean(x, 0)
x.norm(), x.norm(1, 1), x.norm(torch.inf, -1), x.norm(3, (0, 1)), n.float().norm(0), F.normalize(x)
torch.linalg.norm(x, dim=1), torch.linalg.norm(x[0], 1), torch.linalg.matrix_norm(x)
x.cumsum(1), m.cumsum(-1), x.cumprod(0), *n.cummax(2), *x.cummin(1), x.logcumsumexp(2)
x.diff(), x.diff(2, 1, prepend=y), x.renorm(2, 0, 1), x.dist(y, 3), x[0].trace()
*x.sort(), *n.sort(dim=1, descending=True, stable=True), x.argsort(0), *x.topk(2)
*x.topk(2, 1, False), *x.kthvalue(2), x.median(), *x.median(1), x.quantile(0.3, 1)
torch.bucketize(x, y[0, 0].sort()[0]), torch.searchsorted(n.sort()[0], n, right=True)
x.histc(5, -1, 1)
"""

PLACES = """
x[i], x[:, i], x[..., i], x[i, i], x[i, :, i], x[:, i[:, None], i], x[i - 2], x[m], x[:, m[0]]
x.index_select(1, i), x.gather(2, k), x.take(k), x.take_along_dim(k, 2), F.embedding(k, x[0])
x.scatter(2, k[..., :1], y), x.scatter(2, k, 1.5), x.scatter_add(2, k, y), F.one_hot(k, 5)
x.scatter_reduce(2, k, y, "amax"), x.scatter_reduce(2, k, y, "mean", include_self=False)
x.scatter_reduce(2, k, y, "prod", include_self=False), x.index_add(1, i, y[:, :3], alpha=2)
x.index_copy(1, i[:2], y[:, :2]), x.index_fill(2, i, 3), x.index_put((i[:2],), y[0])
x.index_put((i, i), y[0, 0], True), x.index_put((m,), y.sum()), x.masked_scatter(m, y)
x.masked_select(m), m.nonzero(), *torch.where(m), m.nonzero_static(size=5)
torch.cat([x, y], 1), torch.cat([x, n], -1), torch.stack([x, y], -1), torch.hstack([i, i])
torch.vstack([i, i]), torch.dstack([i, i]), torch.column_stack([i, i]), torch.block_diag(x[0], y[1])
*torch.meshgrid(i, i[:2], indexing="xy"), torch.cartesian_prod(i, i[:2])
F.pad(x, (1, 2)), F.pad(x, (1, -1, 0, 2), value=3), F.pad(x, (2, 1), "reflect")
F.pad(x, (1, 2, 2, 0), "replicate"), F.pad(x, (2, 1), "circular")
x.repeat(2, 1, 1, 2), x.tile(2), x.repeat_interleave(2, 1), x.repeat_interleave(i + 1, 0)
x.flip(0, 2), x.fliplr(), x.roll(2, 1), x.roll((1, -7), (0, 2)), x.roll(5), x.rot90(1, (1, 2))
x[0].diag(1), i.diag(-1), x.diag_embed(1), x[0].diag_embed(0, 0, 2), x.rot90(3)
torch.arange(5), torch.arange(7, 1, -2), torch.arange(0, 1, 0.3), torch.linspace(-1, 1, 5)
torch.logspace(0, 1, 3), torch.eye(3, 4), torch.full((2,), 3), torch.ones(2), torch.zeros(0, 2)
torch.ones_like(n), torch.zeros_like(m), torch.full_like(x, 2), x.new_zeros(2), n.new_full((2,), 7)
torch.hann_window(8), torch.hamming_window(5, False), torch.tril_indices(3, 4), x.clone().fill_(2)
x @ y.mT, x @ y[0].T, x[0, 0] @ y.mT, x @ y[0, 0], x[0, 0].dot(y[0, 0]), x[0].mv(y[0, 0])
x[0, :, :4].addmm(x[1], y[0].T, beta=2, alpha=3), x[..., :4].baddbmm(x, y.mT, beta=0)
x[0, :, :4].addbmm(x, y.mT), x[0, 0].outer(y[0, 1]), x[0].inner(y), x[0].kron(y[0])
torch.einsum("bij,bkj->bik", x, y), torch.tensordot(x, y, ([2, 0], [2, 0])), x.cross(y, 0)
"""

LOSSES = """
F.mse_loss(x, y), F.l1_loss(x, y, reduction="sum"), F.huber_loss(x, y, "none", 0.5)
F.smooth_l1_loss(x, y, beta=0.5), F.binary_cross_entropy(p, p.flip(0), p)
F.kl_div(x, p, reduction="sum")
F.binary_cross_entropy_with_logits(x, p, pos_weight=p[0, 0]), F.soft_margin_loss(x, y.sign())
F.hinge_embedding_loss(x, y.sign()), F.poisson_nll_loss(x, p * 3, full=True)
F.margin_ranking_loss(x, y, n.sign(), 0.1), F.gaussian_nll_loss(x, y, 0.5)
F.cross_entropy(x[:, 0], i)
F.cross_entropy(x, k[:, 0], p[0, :, 0], ignore_index=1, label_smoothing=0.1)
F.cross_entropy(x, p), F.nll_loss(x, k[:, 0], reduction="none"), F.multi_margin_loss(x[:, 0], i)
F.multilabel_margin_loss(x[0], k[0]), F.multilabel_soft_margin_loss(x[0], m[0].float())
F.cosine_embedding_loss(x[0], y[0], y[0, :, 0].sign()), F.triplet_margin_loss(x, y, p, swap=True)
F.cosine_similarity(x, y[:1]), F.pairwise_distance(x, y), torch.cdist(x, y), torch.cdist(x, y, 1)
F.pdist(x[0])
F.dropout(x, 1.0), (F.dropout(p) / p - 1).abs(), torch.rand_like(p).floor()
F.scaled_dot_product_attention(x, y, p)
F.scaled_dot_product_attention(x, y, p, m[..., :4] & m[..., :1])
F.scaled_dot_product_attention(x[None], y[None, :1], p[None, :1], is_causal=True, enable_gqa=True)
F.scaled_dot_product_attention(x[0], y[0], p[0], y[1, :, :4], scale=0.3)
"""

# These keep the batch and the sizes of `image` and `line` symbolic.
IMAGES = """
nn.Conv2d(4, 6, 3, 2, 1) @ image
nn.Conv2d(4, 4, (2, 3), padding="same", dilation=(1, 2), groups=2) @ image
nn.Conv2d(4, 2, 3, padding=1, padding_mode="reflect", bias=False) @ image, nn.Conv1d(4, 3, 3) @ line
nn.ConvTranspose2d(4, 2, 3, 2, 1, 1, 2) @ image, nn.ConvTranspose1d(4, 3, 4, 2) @ line
nn.MaxPool2d(3, 2, 1) @ image, *F.max_pool2d(image, 2, return_indices=True)
nn.AvgPool2d(3, 2, 1) @ image, F.avg_pool2d(image, 3, 1, 1, count_include_pad=False)
F.avg_pool1d(line, 2)
F.adaptive_avg_pool2d(image, 1), image.mean((2, 3)), image.var((0, 2)), image.flatten(2).softmax(-1)
nn.BatchNorm2d(4) @ image, nn.BatchNorm1d(4, affine=False) @ line, nn.GroupNorm(2, 4) @ image
nn.InstanceNorm2d(4, affine=True) @ image, nn.LayerNorm(4) @ line.mT, nn.RMSNorm(4) @ line.mT
nn.PReLU(4) @ image, nn.Linear(4, 3) @ line.mT, nn.Dropout2d() @ image, nn.Softmax2d() @ image
F.interpolate(image, scale_factor=2), F.interpolate(image, (7, 13))
F.interpolate(line, scale_factor=3)
F.interpolate(image, scale_factor=2, mode="bilinear")
F.interpolate(image, (5, 20), mode="bilinear", align_corners=True)
F.pixel_shuffle(image, 2), F.channel_shuffle(image, 2), F.pad(image, (1, 2, 0, 1), "replicate")
image.roll(2, 3), image.flip(2), image.tril(), line.cumsum(2)
torch.arange(line.shape[2]) / line.shape[0]
F.scaled_dot_product_attention(line.mT, line.mT, line.mT, is_causal=True)
line.new_ones(line.shape[2], 2)
"""

LAYERS = """
nn.Conv3d(4, 2, 2) @ volume, nn.ConvTranspose3d(4, 2, 2, 2) @ volume, nn.Conv2d(4, 2, 3) @ image[0]
nn.MaxPool3d(2) @ volume, nn.AvgPool3d(2, 1) @ volume, F.max_pool2d(image, 3, 2, ceil_mode=True)
F.avg_pool2d(image, 3, 2, 1, True), F.avg_pool2d(image, 2, divisor_override=3)
F.lp_pool2d(image, 2, 2)
F.adaptive_avg_pool2d(image, (3, 4)), F.adaptive_avg_pool2d(image, (5, 3))
F.adaptive_avg_pool1d(line, 4)
F.adaptive_avg_pool3d(volume, 2), *F.adaptive_max_pool2d(image, (3, 4), True)
F.adaptive_max_pool1d(line, 1)
F.max_unpool2d(*F.max_pool2d(image, 2, return_indices=True), 2, output_size=(10, 9))
nn.MaxPool1d(2) @ line, F.local_response_norm(image, 3)
F.unfold(image, (2, 3), 1, 1, 2), F.fold(line, (2, 10), 2), F.pixel_unshuffle(image[..., :8], 2)
nn.BatchNorm3d(4) @ volume, nn.BatchNorm2d(4, track_running_stats=False) @ image
nn.InstanceNorm1d(4, track_running_stats=True) @ line, nn.LayerNorm((4, 9), bias=False) @ line
F.interpolate(image, scale_factor=1.7), F.interpolate(image, (7, 13), mode="nearest-exact")
F.interpolate(image, scale_factor=0.7, mode="bicubic"), F.interpolate(line, 5, mode="linear")
F.interpolate(image, (4, 5), mode="bilinear", antialias=True)
F.interpolate(image, (4, 15), mode="bicubic", antialias=True)
F.interpolate(volume, scale_factor=1.5, mode="trilinear"), F.interpolate(image, 4, mode="area")
F.grid_sample(image, image[:, :3, :, :2], align_corners=False)
F.grid_sample(image, image[:, :3, :, :2], "bicubic", "reflection", True)
F.affine_grid(line[:, :2, :3], (2, 1, 3, 4), False), nn.Bilinear(9, 9, 3) @ (line, line)
nn.Embedding(4, 3) @ k, nn.EmbeddingBag(4, 3) @ k[0]
nn.EmbeddingBag(4, 3, mode="max", padding_idx=1) @ k[0]
nn.utils.parametrizations.weight_norm(nn.Linear(9, 2)) @ line, nn.AlphaDropout() @ line
nn.LSTM(9, 3, 2, bidirectional=True) @ line, nn.LSTM(9, 3, bias=False, proj_size=2) @ line
nn.GRU(9, 3, batch_first=True) @ line, nn.RNN(9, 3) @ line
nn.RNN(9, 3, nonlinearity="relu") @ line[0]
nn.LSTMCell(9, 3) @ line[0], nn.GRUCell(9, 3) @ line[0], nn.RNNCell(9, 3) @ line[0]
nn.MultiheadAttention(9, 3) @ (line, line, line), nn.Transformer(9, 3, 1, 1, 8) @ (line, line)
"""

# The backward operators, called directly. Any tensor of the right shape serves as a gradient.
GRADIENTS = """
aten.avg_pool2d_backward(image[..., :5, :5], image, [3, 3], [2, 2], [1, 1], False, False, None)
aten._adaptive_avg_pool2d_backward(image[..., :3, :4], image)
aten.max_pool2d_with_indices_backward(y, x, [1], [1], [0], [1], False, k)
aten.convolution_backward(image[..., :4], image, x[:, :, :3, None].repeat(2, 1, 1, 2)[:4],
    [4], [1, 2], [1, 0], [1, 1], False, [0, 0], 1, every)
aten.convolution_backward(line, line[..., :4], x[:2, :, :2].transpose(0, 1),
    [4], [2], [0], [1], True, [1], 2, every)
aten.embedding_dense_backward(x, k[..., 0], 5, 1, True)
aten.native_layer_norm_backward(y, x, [6], x[..., :1].clone(), p[..., :1].clone(),
    p[0, 0], p[1, 0], every)
aten.native_group_norm_backward(y, x, x[:, 0, :2].clone(), p[:, 0, :2].clone(),
    p[0, 0, :4], 3, 4, 6, 2, every)
"""

# What few models use, or no layer exports by itself, and other element types.
RARE = """
*n.unique(return_inverse=True, return_counts=True), *k[..., 0].unique(dim=1, return_counts=True)
*k.unique_consecutive(return_counts=True), k.flatten().bincount(), *q.nanmedian(2), x.msort()
x.quantile(p[0, 0], 1, True, interpolation="nearest"), x.sum_to_size(4, 1), *torch.std_mean(x)
x.index_reduce(1, i, y[:, :3], "amin", include_self=False)
k.flatten().repeat_interleave(k.flatten())
torch.fake_quantize_per_tensor_affine(x, 0.1, 3, 0, 15), torch.linalg.matrix_power(x[..., :4], 3)
torch.linalg.multi_dot([x[0], y[0].T, p[0]]), torch.linalg.vecdot(x, y)
x[0].addr(y[0, :, 0], y[0, 0])
torch.blackman_window(7), torch.bartlett_window(6), torch.triu_indices(3, 4, 1), i.diagflat()
torch.cdist(image.flatten(0, 2), line[0]), torch.linalg.norm(x, -torch.inf, (2, 0)), x.flipud()
aten._scaled_dot_product_flash_attention_for_cpu(x[None], y[None], p[None], is_causal=True)[0]
F.scaled_dot_product_attention(volume, volume[:1], volume[:1], volume[0, :, :1, :, :4])
aten._native_multi_head_attention(x, x, x, 6, 2, y.view(12, 6).repeat(2, 1)[:18], p.flatten()[:18],
    y.view(12, 6)[:6], p[0, 0], k[..., 0] > 9, True, True, 1)
aten._transformer_encoder_layer_fwd(x, 6, 2, y.view(12, 6).repeat(2, 1)[:18], p.flatten()[:18],
    y.view(12, 6)[:6], p[0, 0], True, False, 1e-5, *p[1], y[0], p[0, 0, :4], y[1].T, p[2, 0])
F.batch_norm(image, None, None, training=True), *torch.native_layer_norm(x, [6], None, None, 0.1)
F.embedding_bag(k.flatten(), x[0], i.sort()[0], mode="sum", per_sample_weights=p.flatten())
F.conv_transpose2d(image[0], volume[..., 0].transpose(0, 1)), F.interpolate(volume, scale_factor=2)
F.interpolate((image * 9).abs().byte(), (4, 4))
F.grid_sample(volume, volume[..., :3], align_corners=True)
F.linear(x[0, 0], y[0]), F.linear(x, y[0, 0]), F.layer_norm(x.double(), (6,)), x.double().clamp(0.1)
x.half().relu(), x.half().softmax(-1), x.half().pow(2).mean(-1).rsqrt(), x.half().sum(1)
x.half() + 1e-3
x.half().masked_fill(m, -65504), n.int() @ n.int().mT, n.short().max(1)[0], n.float().mean().long()
x[:0].sum(), x[:0].mean(0), x[:0].any(), torch.cat([x[:0], y]), x[i[:0]]
torch.cat([x.new_empty(0), y], 1)
x.sum().softmax(0), x.sum().argmax(), x.sum().cumsum(0), x.sum().sort()[0], x[i[0]]
x.sum().repeat(2)
x.clone().relu_().add_(y).mul_(2).clamp_(max=1), x.clone().index_fill_(1, i, 0), x.clone().zero_()
x.clone().pow_(2), x.clone().tril_(), x.clone().scatter_(2, k, 2.0), n.clone().floor_divide_(2)
x.clone().uniform_(2, 3).floor(), x.clone().normal_(5, 0), x.clone().bernoulli_(1.0)
m.float().bernoulli()
torch.eye(3).multinomial(1), torch.eye(3).multinomial(2, True), torch.randn_like(x).isfinite()
"""

QUANTIZED = """
Q.quantize_per_tensor(x, 0.02, 3, -128, 127, i8), Q.quantize_per_tensor(x, 0.02, 70, 9, 127, u8)
Q.quantize_per_tensor(x, 1e-3, 0, -32768, 32767, torch.int16)
Q.dequantize_per_tensor(n.to(i8), 0.02, 3, -128, 127, i8)
Q.dequantize_per_tensor(n.int(), 0.5, 0, -999, 999, torch.int32, out_dtype=torch.half)
Q.quantize_per_tensor.tensor(x, *Q.choose_qparams.tensor(y, 0, 255, 1e-7, u8), 0, 255, u8)
Q.dequantize_per_tensor.tensor(k.to(u8), *Q.choose_qparams.tensor(y, 0, 99, 1.0, u8), 0, 99, u8)
Q.choose_qparams_symmetric.tensor(x, -127, 127, 1e-7, i8)
Q.choose_qparams_symmetric.tensor(x, 0, 255, 1e-7, u8)
Q.quantize_per_channel(x, p[0, :, 0] / 50, n[0, :, 0], 1, -127, 127, i8)
Q.dequantize_per_channel(n.to(i8), p[0, 0].double(), k[0, 0], 2, -128, 127, i8)
Q.dequantize_per_channel(n.to(i8), p[:, 0, 0], None, 0, -128, 127, i8)
Q.choose_qparams_per_token_asymmetric(x, i8), Q.choose_qparams_per_token_asymmetric(p, i8)
Q.quantize_per_token(x, *Q.choose_qparams_per_token_asymmetric(x, i8), -128, 127, i8)
Q.dequantize_per_token(n.to(i8), p[..., :1], k[..., :1], -128, 127, i8, torch.float)
Q.quantize_per_token(x, *Q.choose_qparams_per_token(x, i8), -128, 127, i8)
Q.quantize_per_channel_group(x[0], p[0, :, :2] / 4, n[0, :, :2], -8, 7, i8, 3)
Q.dequantize_per_channel_group(n[0].to(i8), p[0, :, :3], k[0, :, :3], -8, 7, i8, 2, torch.float)
"""

# What is easily right forwards and wrong backwards. Only `operator_gradients` exports these.
BACKWARDS = """
F.embedding(k, x[0], padding_idx=2), F.embedding(k, x[0], padding_idx=-1, scale_grad_by_freq=True)
(x * m[..., :1] * m[..., 1:2]).norm(dim=2), (x * m[..., :1]).norm(3, 2)
F.normalize(x * m[..., :1], dim=2)
(x * m[..., :1]).std(2), torch.cdist(x, x), F.cosine_similarity(x * m[..., :1], y, 2)
x.clamp(y - 1, y), x.clamp_max(0), F.relu6(x * 6), F.hardswish(x * 3), F.hardsigmoid(x * 3)
F.elu(x * 200), F.celu(x * 200, 2), F.softplus(x * 200, 1, 5), F.logsigmoid(x * 200)
F.mish(x * 200), F.gelu(x * 200), F.gelu(x * 200, approximate="tanh"), F.silu(x * 200)
(x * 200).logsumexp(1)
x.masked_fill(m, -torch.inf).log_softmax(0).exp(), x.relu().sqrt(), x.relu().xlogy(p)
F.binary_cross_entropy_with_logits(x * 200, p), F.kl_div(x, p * m, reduction="sum")
x.masked_fill(m, torch.nan).nansum(1), x.masked_fill(m & m[:1], torch.nan).fmax(y)
x.masked_fill(m, torch.inf).nan_to_num(1, 2, 3), x.masked_fill(m, -torch.inf).logaddexp(y)
x * x.detach(), x + (x.round() - x).detach()
torch.fake_quantize_per_channel_affine(x, p[0, 0].detach() + 0.1, k[0, 0].int(), 2, 0, 7)
"""
