/* Training a model. Part of <twite/twite.h>, which has the conventions. */
#ifndef TWITE_C_TRAINING_H
#define TWITE_C_TRAINING_H

#include "model.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Options --------------------------------------------------------------------------------- */

/* A loss is the mean over a batch. The two cross-entropies take logits; where the model ends in a
 * softmax or a sigmoid, they take what goes into it. */
typedef int32_t twite_loss;
enum {
  TWITE_LOSS_CROSS_ENTROPY = 0, /* Targets are integer labels, or a probability for each class. */
  TWITE_LOSS_BINARY_CROSS_ENTROPY = 1,
  TWITE_LOSS_MSE = 2,
  TWITE_LOSS_HUBER = 3,
  TWITE_LOSS_OUTPUT = 4 /* The mean of an output of the model. There are no targets. */
};

/* What dropout, or batch normalization, does during a step. Evaluation, snapshots and exports
 * always have both frozen. */
typedef int32_t twite_layer_mode;
enum {
  TWITE_LAYER_MODE_AUTO = 0,  /* As the model was exported. TRAIN for a built network. */
  TWITE_LAYER_MODE_TRAIN = 1, /* But a batch norm whose scale and bias are frozen stays frozen. */
  TWITE_LAYER_MODE_FROZEN = 2
};

/* From the names that every front end uses: "cross_entropy", "binary_cross_entropy", "mse", "huber"
 * and "output"; "auto", "train" and "frozen". An error lists the valid names. */
TWITE_API twite_status twite_loss_from_name(const char* name, twite_loss* loss);
TWITE_API twite_status twite_layer_mode_from_name(const char* name, twite_layer_mode* mode);

/* The defaults are cross-entropy on the first float output, and Adam at a constant rate of 0.001 on
 * all of the model's parameters. */
typedef struct twite_trainer_options twite_trainer_options;

TWITE_API twite_status twite_trainer_options_create(twite_trainer_options** options);
TWITE_API void twite_trainer_options_destroy(twite_trainer_options* options);

TWITE_API twite_status twite_trainer_options_set_loss(twite_trainer_options* options,
                                                      twite_loss loss);
/* The output that the loss is computed from. */
TWITE_API twite_status twite_trainer_options_set_output(twite_trainer_options* options,
                                                        const char* name);
/* Where Huber's loss turns from a square into a line. The default is 1. */
TWITE_API twite_status twite_trainer_options_set_huber_delta(twite_trainer_options* options,
                                                             double delta);
/* These three are for cross-entropy. The classes are by default along the last axis, or along axis
 * 1 where only that fits the labels or the output is an image. A negative axis counts from the end.
 * Positions with the ignored label, such as padding, take no part in the loss. */
TWITE_API twite_status twite_trainer_options_set_class_axis(twite_trainer_options* options,
                                                            int32_t axis);
TWITE_API twite_status twite_trainer_options_set_ignored_label(twite_trainer_options* options,
                                                               int64_t label);
TWITE_API twite_status twite_trainer_options_set_label_smoothing(twite_trainer_options* options,
                                                                 double share);

/* The axis of the first input along which the examples lie. Those of the other inputs and of the
 * targets follow from it. The default is one named "batch"; or else 1 for a model that takes
 * sequences first, as far as its operators and shapes tell; or else 0. */
TWITE_API twite_status twite_trainer_options_set_batch_axis(twite_trainer_options* options,
                                                            int32_t axis);

/* The optimizers compute what PyTorch's of the same names do. */
TWITE_API twite_status twite_trainer_options_set_sgd(twite_trainer_options* options,
                                                     double learning_rate, double momentum,
                                                     int32_t nesterov, double weight_decay);
TWITE_API twite_status twite_trainer_options_set_adam(twite_trainer_options* options,
                                                      double learning_rate, double beta1,
                                                      double beta2, double epsilon,
                                                      double weight_decay);
TWITE_API twite_status twite_trainer_options_set_adamw(twite_trainer_options* options,
                                                       double learning_rate, double beta1,
                                                       double beta2, double epsilon,
                                                       double weight_decay);

/* A schedule multiplies the learning rate, and counts updates. During the warm-up the factor rises
 * evenly to 1. Then it falls to `final_factor` over `updates`, along a cosine or a line, and stays
 * there; or it is multiplied by `factor` after each `every` updates. */
TWITE_API twite_status twite_trainer_options_set_warmup(twite_trainer_options* options,
                                                        int64_t updates);
TWITE_API twite_status twite_trainer_options_set_cosine_schedule(twite_trainer_options* options,
                                                                 int64_t updates,
                                                                 double final_factor);
TWITE_API twite_status twite_trainer_options_set_linear_schedule(twite_trainer_options* options,
                                                                 int64_t updates,
                                                                 double final_factor);
TWITE_API twite_status twite_trainer_options_set_step_schedule(twite_trainer_options* options,
                                                               int64_t every, double factor);

/* Before an update the gradient is scaled down to this norm, taken over all weights, and then each
 * element is clamped to this value. 0, the default, means no limit. */
TWITE_API twite_status twite_trainer_options_set_clip_norm(twite_trainer_options* options,
                                                           double norm);
TWITE_API twite_status twite_trainer_options_set_clip_value(twite_trainer_options* options,
                                                            double value);

/* The weights are updated once in this many steps, by the mean of their gradients. */
TWITE_API twite_status twite_trainer_options_set_accumulation(twite_trainer_options* options,
                                                              int64_t steps);

/* With any pattern, only the parameters that match one are trained. `*` stands for any text and `?`
 * for any character. A pattern that starts with `!` takes its matches out again, from all
 * parameters if it comes first. A whole name also picks a weight that is no parameter. Taking in a
 * quantized weight is TWITE_ERROR_UNSUPPORTED. */
TWITE_API twite_status twite_trainer_options_add_trainable(twite_trainer_options* options,
                                                           const char* pattern);

TWITE_API twite_status twite_trainer_options_set_dropout(twite_trainer_options* options,
                                                         twite_layer_mode mode);
TWITE_API twite_status twite_trainer_options_set_batch_norm(twite_trainer_options* options,
                                                            twite_layer_mode mode);

/* For dropout and shuffling. The default is the model's seed, or else 0. */
TWITE_API twite_status twite_trainer_options_set_seed(twite_trainer_options* options,
                                                      uint64_t seed);
/* 0, the default, means as many as the model has. */
TWITE_API twite_status twite_trainer_options_set_threads(twite_trainer_options* options,
                                                         int32_t threads);

/* ---- Trainers -------------------------------------------------------------------------------- */

/* It trains its own float32 copy of the weights, so the model does not change, and may be destroyed
 * first. Calls from several threads take turns. A call that fails leaves the weights and the
 * optimizer as they were after the last whole step. */
typedef struct twite_trainer twite_trainer;

/* `options` may be NULL. Operators that keep a gradient from a trainable weight are all listed in
 * one TWITE_ERROR_UNSUPPORTED. */
TWITE_API twite_status twite_trainer_create(const twite_model* model,
                                            const twite_trainer_options* options,
                                            twite_trainer** trainer);

/* Cancels its running calls, waits for them, and frees it. Not from one of its own callbacks. */
TWITE_API void twite_trainer_destroy(twite_trainer* trainer);

/* The weights that it trains, in the file's order. Parameters that the loss does not depend on are
 * not among them. Valid as long as the trainer. */
TWITE_API twite_status twite_trainer_get_trainable(const twite_trainer* trainer,
                                                   const twite_spec* const** specs, size_t* count);

/* The steps that it has made, and the epochs that twite_trainer_fit has finished. */
TWITE_API twite_status twite_trainer_get_steps(const twite_trainer* trainer, int64_t* steps);
TWITE_API twite_status twite_trainer_get_epochs(const twite_trainer* trainer, int64_t* epochs);

/* The rate of the next update, with the schedule applied; and the rate before the schedule. */
TWITE_API twite_status twite_trainer_get_learning_rate(const twite_trainer* trainer, double* rate);
TWITE_API twite_status twite_trainer_set_learning_rate(twite_trainer* trainer, double rate);

/* Learns from one batch, and gives its loss from before the update. `targets` holds one tensor, of
 * any name and of any type that holds the numbers, or is NULL for TWITE_LOSS_OUTPUT. Labels have
 * the output's shape without the classes, and other targets the output's; last axes of size 1 may
 * be left out or added. A model whose batch size was fixed at export takes any multiple of it,
 * piece by piece. `options` and `loss` may be NULL; the options' token and profile apply. A step
 * with the sizes of the one before allocates nothing. */
TWITE_API twite_status twite_trainer_step(twite_trainer* trainer, const twite_tensors* inputs,
                                          const twite_tensors* targets,
                                          const twite_run_options* options, double* loss);

/* What that step would compute, before clipping, by each weight's name and in its shape. Nothing in
 * the trainer changes. */
TWITE_API twite_status twite_trainer_gradients(twite_trainer* trainer, const twite_tensors* inputs,
                                               const twite_tensors* targets,
                                               const twite_run_options* options,
                                               twite_tensors* gradients, double* loss);

/* Sets copies of all that training changes in `weights`: the trainable weights, batch norm's
 * running statistics, and buffers that the model itself changes. */
TWITE_API twite_status twite_trainer_get_weights(const twite_trainer* trainer,
                                                 twite_tensors* weights);
/* Copies some of those in: all of `weights`, or none. The optimizer's state stays. */
TWITE_API twite_status twite_trainer_set_weights(twite_trainer* trainer,
                                                 const twite_tensors* weights);

/* A new model with the weights as they are now, and the options of the first. It may be called
 * while another thread is in twite_trainer_fit, and from that call's callback. So may the others
 * that take a const trainer, and twite_trainer_evaluate. */
TWITE_API twite_status twite_trainer_snapshot(const twite_trainer* trainer, twite_model** model);

/* Writes a snapshot as ONNX. */
TWITE_API twite_status twite_trainer_export(const twite_trainer* trainer, const char* path);

/* A checkpoint is a safetensors file. A failure or a kill leaves what was at `path` before. */
TWITE_API twite_status twite_trainer_save(const twite_trainer* trainer, const char* path);

/* A trainer of the same model, made with the same options, then goes on as the saved one would
 * have, bit for bit. Fails with TWITE_ERROR_INVALID_CHECKPOINT, and changes nothing, if the file is
 * damaged, or was made with another model, other trainable weights or another optimizer. */
TWITE_API twite_status twite_trainer_restore(twite_trainer* trainer, const char* path);

/* ---- Whole data sets ------------------------------------------------------------------------- */

typedef struct twite_fit_progress {
  int64_t epoch;    /* Counts from 1, over the trainer's life. */
  int64_t batch;    /* How many of this epoch's batches are done. */
  int64_t batches;  /* The epoch is over when `batch` has reached this. */
  int64_t steps;    /* Over the trainer's life. */
  double loss;      /* The latest batch's. */
  double mean_loss; /* Over this epoch so far. */
  double learning_rate;
} twite_fit_progress;

/* Called after each batch, on the thread that called fit. Anything but 0 ends the fit, with
 * TWITE_OK. */
typedef int32_t (*twite_fit_callback)(const twite_fit_progress* progress, void* user_data);

/* The defaults are one epoch, shuffled, in batches of 32. */
typedef struct twite_fit_options twite_fit_options;

TWITE_API twite_status twite_fit_options_create(twite_fit_options** options);
TWITE_API void twite_fit_options_destroy(twite_fit_options* options);
TWITE_API twite_status twite_fit_options_set_epochs(twite_fit_options* options, int64_t epochs);
TWITE_API twite_status twite_fit_options_set_batch_size(twite_fit_options* options, int64_t size);
TWITE_API twite_status twite_fit_options_set_shuffle(twite_fit_options* options, int32_t shuffle);
/* NULL removes either. */
TWITE_API twite_status twite_fit_options_set_callback(twite_fit_options* options,
                                                      twite_fit_callback callback, void* user_data);
TWITE_API twite_status twite_fit_options_set_cancel_token(twite_fit_options* options,
                                                          const twite_cancel_token* token);

/* Steps through all examples, which lie along the batch axis, for the given number of epochs. An
 * epoch that was stopped, also before a checkpoint, goes on where it was, and counts as the first.
 * `loss` is the last epoch's mean. `options` and `loss` may be NULL. One fit runs at a time. */
TWITE_API twite_status twite_trainer_fit(twite_trainer* trainer, const twite_tensors* inputs,
                                         const twite_tensors* targets,
                                         const twite_fit_options* options, double* loss);

/* The mean loss over all examples, and for the cross-entropies the share of right answers, which is
 * otherwise NaN. Of `options`, the batch size and the token apply. The last three may be NULL. */
TWITE_API twite_status twite_trainer_evaluate(twite_trainer* trainer, const twite_tensors* inputs,
                                              const twite_tensors* targets,
                                              const twite_fit_options* options, double* loss,
                                              double* accuracy);

#ifdef __cplusplus
}
#endif

#endif /* TWITE_C_TRAINING_H */
