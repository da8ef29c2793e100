// The passes. Each file of this folder defines the one that it is named after.
#pragma once

#include "passes/rewriter.h"

namespace twite::rules {

Rule drop_detaches();
Rule lower_layers();
Rule widen_floats();
Rule simplify();
Rule fold_constants();
Rule sink_broadcasts();
Rule merge_duplicates();
Rule raise_attention();
Rule raise_rotary();
Rule raise_activations();
Rule raise_normalizations();
Rule sink_transposes();
Rule drop_unit_transposes();
Rule fold_batch_norm();
Rule fold_into_variables();
Rule fuse_epilogues();
Rule fuse_chains();
Rule fuse_standardize();
Rule repeat_standardize();
Rule expand_scalars();  // With expand_small_weights.
Rule sink_dequantize();
Rule hoist_quantize();
Rule fold_integer_scales();
Rule raise_quantized();
Rule join_tables();
Rule expand_small_weights();

}  // namespace twite::rules
