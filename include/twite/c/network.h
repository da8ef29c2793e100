/* Models that are made in code. Part of <twite/twite.h>, which has the conventions. */
#ifndef TWITE_C_NETWORK_H
#define TWITE_C_NETWORK_H

#include "model.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Networks -------------------------------------------------------------------------------- */

/* A list of layers, from which models are built. Each layer works out its input's size from the one
 * before. Layouts, defaults and first weights are PyTorch's. Whether the layers fit together is
 * checked by twite_network_build. A network serves one thread at a time. */
typedef struct twite_network twite_network;

/* `shape` is that of one example, without the batch: [features], [channels, length] or [channels,
 * height, width], in float32. If the first layer is an embedding it is [length], or [] for a single
 * id, in int64. A length, height or width of -1 may change from call to call. */
TWITE_API twite_status twite_network_create(const int64_t* shape, size_t rank,
                                            twite_network** network);
TWITE_API void twite_network_destroy(twite_network* network);

/* The same seed and layers give the same weights on every platform. The default is 0. */
TWITE_API twite_status twite_network_set_seed(twite_network* network, uint64_t seed);

/* The model has the input "input" and the output "output", whose first axis is "batch". Its weights
 * are named after their layers: "dense1.weight", "conv2.bias", "norm1.running_mean". `options` may
 * be NULL. The network stays as it is, and may be destroyed first. */
TWITE_API twite_status twite_network_build(const twite_network* network,
                                           const twite_options* options, twite_model** model);

/* ---- Layers ---------------------------------------------------------------------------------- */

/* It takes [features], or an embedding's [length, features]. */
TWITE_API twite_status twite_network_add_dense(twite_network* network, int64_t outputs);

/* These three slide a window over the length, or over the height and the width. By default there
 * is no padding; a convolution moves by 1, and a pooling by its kernel. */
TWITE_API twite_status twite_network_add_convolution(twite_network* network, int64_t channels,
                                                     int64_t kernel);
TWITE_API twite_status twite_network_add_max_pool(twite_network* network, int64_t kernel);
TWITE_API twite_status twite_network_add_mean_pool(twite_network* network, int64_t kernel);

/* Over all positions, which leaves [channels]. */
TWITE_API twite_status twite_network_add_global_max_pool(twite_network* network);
TWITE_API twite_status twite_network_add_global_mean_pool(twite_network* network);

/* Batch normalization treats each feature or channel by itself. Layer normalization is over the
 * features, or over the channels at each position. */
TWITE_API twite_status twite_network_add_batch_norm(twite_network* network);
TWITE_API twite_status twite_network_add_layer_norm(twite_network* network);

/* Turns ids below `count` into [length, features]. It must come first. The layers that follow take
 * the features for their channels, and leave them last. */
TWITE_API twite_status twite_network_add_embedding(twite_network* network, int64_t count,
                                                   int64_t features);

/* In training, each element is zeroed with the probability `share`. */
TWITE_API twite_status twite_network_add_dropout(twite_network* network, double share);

TWITE_API twite_status twite_network_add_flatten(twite_network* network);

/* "relu", "relu6", "leaky_relu", "elu", "gelu", "silu", "hard_swish", "sigmoid", "tanh",
 * "softplus"; and over the features or channels, "softmax" and "log_softmax". */
TWITE_API twite_status twite_network_add_activation(twite_network* network, const char* name);

/* What goes into the layers between these two is added to what comes out. Where they change its
 * shape, it first passes a dense layer or a strided 1x1 convolution, whose weights are
 * "residual1.weight" and "residual1.bias". Blocks may be nested. */
TWITE_API twite_status twite_network_begin_residual(twite_network* network);
TWITE_API twite_status twite_network_end_residual(twite_network* network);

/* ---- Settings of the latest layer ------------------------------------------------------------ */

/* Each fails for a kind of layer that has no such setting. A residual block is the latest layer
 * right after its beginning, and right after its end. */

/* In the place of "dense1". */
TWITE_API twite_status twite_network_set_layer_name(twite_network* network, const char* name);

/* Whether a dense layer or a convolution has a bias, as it does by default. */
TWITE_API twite_status twite_network_set_layer_bias(twite_network* network, int32_t bias);

/* For a convolution or a pooling: one size for all axes, or one for each. Padding goes on both
 * sides. A mean counts it as zeros. */
TWITE_API twite_status twite_network_set_layer_kernel(twite_network* network, const int64_t* sizes,
                                                      size_t count);
TWITE_API twite_status twite_network_set_layer_stride(twite_network* network, const int64_t* sizes,
                                                      size_t count);
TWITE_API twite_status twite_network_set_layer_padding(twite_network* network, const int64_t* sizes,
                                                       size_t count);
/* Pads by kernel - 1 in all, so that only the stride shrinks the result. */
TWITE_API twite_status twite_network_set_layer_same_padding(twite_network* network);

/* Splits a convolution's channels into groups that do not mix. The default is 1. */
TWITE_API twite_status twite_network_set_layer_groups(twite_network* network, int64_t groups);

/* ---- A new head on any model ----------------------------------------------------------------- */

typedef struct twite_head_options twite_head_options;

TWITE_API twite_status twite_head_options_create(twite_head_options** options);
TWITE_API void twite_head_options_destroy(twite_head_options* options);

/* The output that gets the head. The default is the first. */
TWITE_API twite_status twite_head_options_set_output(twite_head_options* options, const char* name);

/* When nonzero, nothing is replaced: the output is taken for features, and a dense layer goes on
 * top of it. [batch, positions, features] and [batch, channels, height, width] are first averaged
 * over their positions, without those that an input named "attention_mask" marks as padding. A
 * quantized output is dequantized. */
TWITE_API twite_status twite_head_options_set_on_top(twite_head_options* options, int32_t on_top);

/* For the head's first weights, which are close to 0. The default is 0. */
TWITE_API twite_status twite_head_options_set_seed(twite_head_options* options, uint64_t seed);

/* A model in which an untrained layer with `classes` outputs replaces the last dense layer or
 * convolution before the output. Pooling, resizing and reshaping after that layer stay, so that a
 * segmenter still gives a map; activations and a softmax go, so that the result is logits. That
 * output keeps its name, and is the only one. The new weights are "head.weight" and "head.bias", or
 * "head2.weight" and so on if the model keeps others of those names. The two models share all other
 * weights and their options, and either may be destroyed first. `options` may be NULL. */
TWITE_API twite_status twite_model_with_head(const twite_model* model, int64_t classes,
                                             const twite_head_options* options,
                                             twite_model** headed);

#ifdef __cplusplus
}
#endif

#endif /* TWITE_C_NETWORK_H */
