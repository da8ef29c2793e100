/* Training as a C program meets it. plain_c_test.cpp calls these, and gets the reports. */

#include <math.h>

#include "capi/plain_c.h"

static const int64_t kShape[] = {2, 1};
static const float kX[] = {1, 3};
static const float kY[] = {2, 6};

/* y = w * x with w = 0, to be fitted to y = 2 * x by steps of 0.05. */
typedef struct Line {
  twite_trainer* trainer;
  twite_tensors* x;
  twite_tensors* y;
} Line;

static Line make_line(void) {
  const int64_t one[] = {1, 1};
  const float zero = 0;
  Line line = {NULL, NULL, NULL};
  twite_network* network = NULL;
  twite_model* model = NULL;
  twite_trainer_options* options = NULL;
  OK(twite_network_create(one, 1, &network));
  OK(twite_network_add_dense(network, 1));
  OK(twite_network_set_layer_bias(network, 0));
  OK(twite_network_build(network, NULL, &model));
  OK(twite_trainer_options_create(&options));
  OK(twite_trainer_options_set_loss(options, TWITE_LOSS_MSE));
  OK(twite_trainer_options_set_sgd(options, 0.05, 0, 0, 0));
  OK(twite_trainer_create(model, options, &line.trainer));
  twite_trainer_options_destroy(options);
  twite_model_destroy(model);
  twite_network_destroy(network);

  OK(twite_tensors_create(&line.x));
  OK(twite_tensors_create(&line.y));
  OK(twite_tensors_set(line.x, "dense1.weight", TWITE_DTYPE_FLOAT32, one, 2, &zero, sizeof zero));
  OK(twite_trainer_set_weights(line.trainer, line.x));
  OK(twite_tensors_clear(line.x));
  OK(twite_tensors_set(line.x, "", TWITE_DTYPE_FLOAT32, kShape, 2, kX, sizeof kX));
  OK(twite_tensors_set(line.y, "", TWITE_DTYPE_FLOAT32, kShape, 1, kY, sizeof kY));
  return line;
}

static void destroy_line(Line line) {
  twite_tensors_destroy(line.y);
  twite_tensors_destroy(line.x);
  twite_trainer_destroy(line.trainer);
}

static int32_t stop_at(const twite_fit_progress* progress, void* steps) {
  return progress->steps == *(const int64_t*)steps;
}

/* The loss is 5 * (w - 2)^2, so each step halves the distance and quarters the loss. */
void plain_c_training(void) {
  const Line line = make_line();
  double loss = 0;
  OK(twite_trainer_step(line.trainer, line.x, line.y, NULL, &loss));
  CHECK(fabs(loss - 20) < 1e-5);
  OK(twite_trainer_step(line.trainer, line.x, line.y, NULL, NULL));
  OK(twite_trainer_fit(line.trainer, line.x, line.y, NULL, NULL));

  int64_t count = 4;
  twite_fit_options* options = NULL;
  OK(twite_fit_options_create(&options));
  OK(twite_fit_options_set_epochs(options, 2));
  OK(twite_fit_options_set_callback(options, stop_at, &count));
  OK(twite_trainer_fit(line.trainer, line.x, line.y, options, &loss));
  CHECK(fabs(loss - 20.0 / 64) < 1e-5);

  twite_cancel_token* token = NULL;
  OK(twite_cancel_token_create(&token));
  OK(twite_cancel_token_cancel(token));
  OK(twite_fit_options_set_cancel_token(options, token));
  twite_cancel_token_destroy(token);
  FAILS(twite_trainer_fit(line.trainer, line.x, line.y, options, NULL), CANCELLED, "cancel");
  count = 5;
  OK(twite_fit_options_set_cancel_token(options, NULL));
  OK(twite_fit_options_set_callback(options, NULL, NULL));
  OK(twite_trainer_fit(line.trainer, line.x, line.y, options, NULL));
  OK(twite_trainer_get_steps(line.trainer, &count));
  CHECK(count == 6);
  OK(twite_trainer_get_epochs(line.trainer, &count));
  CHECK(count == 4);

  OK(twite_trainer_evaluate(line.trainer, line.x, line.y, NULL, NULL, NULL));
  OK(twite_trainer_evaluate(line.trainer, line.x, line.y, NULL, &loss, NULL));
  CHECK(fabs(loss - 20.0 / 4096) < 1e-6);
  twite_fit_options_destroy(options);
  destroy_line(line);
}

#define LACKS(call, name) FAILS(call, INVALID_ARGUMENT, "`" name "` is NULL")

void plain_c_trainer_errors(void) {
  const Line line = make_line();
  twite_trainer* const trainer = line.trainer;
  twite_trainer* made = trainer;
  twite_model* model = NULL;
  const twite_spec* const* specs = NULL;
  size_t size = 0;
  int64_t count = 0;
  double number = 0;

  LACKS(twite_trainer_create(NULL, NULL, &made), "model");
  CHECK(made == NULL);
  OK(twite_trainer_snapshot(trainer, &model));
  LACKS(twite_trainer_create(model, NULL, NULL), "trainer");
  FAILS(twite_trainer_create(model, NULL, &made), INVALID_ARGUMENT, "needs two classes");
  twite_model_destroy(model);
  LACKS(twite_trainer_snapshot(NULL, &model), "trainer");
  CHECK(model == NULL);
  LACKS(twite_trainer_snapshot(trainer, NULL), "model");

  LACKS(twite_trainer_get_trainable(NULL, &specs, &size), "trainer");
  LACKS(twite_trainer_get_trainable(trainer, NULL, &size), "specs");
  LACKS(twite_trainer_get_trainable(trainer, &specs, NULL), "count");
  LACKS(twite_trainer_get_steps(NULL, &count), "trainer");
  LACKS(twite_trainer_get_steps(trainer, NULL), "steps");
  LACKS(twite_trainer_get_epochs(NULL, &count), "trainer");
  LACKS(twite_trainer_get_epochs(trainer, NULL), "epochs");
  LACKS(twite_trainer_get_learning_rate(NULL, &number), "trainer");
  LACKS(twite_trainer_get_learning_rate(trainer, NULL), "rate");
  LACKS(twite_trainer_set_learning_rate(NULL, 1), "trainer");
  FAILS(twite_trainer_set_learning_rate(trainer, NAN), INVALID_ARGUMENT, "learning rate");
  LACKS(twite_trainer_step(NULL, line.x, line.y, NULL, NULL), "trainer");
  LACKS(twite_trainer_step(trainer, NULL, line.y, NULL, NULL), "inputs");
  LACKS(twite_trainer_gradients(NULL, line.x, line.y, NULL, line.y, NULL), "trainer");
  LACKS(twite_trainer_gradients(trainer, line.x, line.y, NULL, NULL, NULL), "gradients");
  LACKS(twite_trainer_fit(NULL, line.x, line.y, NULL, NULL), "trainer");
  LACKS(twite_trainer_fit(trainer, NULL, line.y, NULL, NULL), "inputs");
  LACKS(twite_trainer_evaluate(NULL, line.x, line.y, NULL, NULL, NULL), "trainer");
  LACKS(twite_trainer_evaluate(trainer, NULL, line.y, NULL, NULL, NULL), "inputs");
  LACKS(twite_trainer_get_weights(NULL, line.x), "trainer");
  LACKS(twite_trainer_get_weights(trainer, NULL), "weights");
  LACKS(twite_trainer_set_weights(NULL, line.x), "trainer");
  LACKS(twite_trainer_set_weights(trainer, NULL), "weights");
  LACKS(twite_trainer_export(NULL, ""), "trainer");
  LACKS(twite_trainer_export(trainer, NULL), "path");
  LACKS(twite_trainer_save(NULL, ""), "trainer");
  LACKS(twite_trainer_save(trainer, NULL), "path");
  LACKS(twite_trainer_restore(NULL, ""), "trainer");
  LACKS(twite_trainer_restore(trainer, NULL), "path");
  twite_trainer_destroy(NULL);

  OK(twite_trainer_step(trainer, line.x, line.y, NULL, &number));
  CHECK(fabs(number - 20) < 1e-5);
  destroy_line(line);
}

void plain_c_trainer_option_errors(void) {
  twite_loss loss = TWITE_LOSS_MSE;
  twite_layer_mode mode = TWITE_LAYER_MODE_AUTO;
  LACKS(twite_loss_from_name(NULL, &loss), "name");
  LACKS(twite_loss_from_name("mse", NULL), "loss");
  LACKS(twite_layer_mode_from_name(NULL, &mode), "name");
  LACKS(twite_layer_mode_from_name("train", NULL), "mode");

  LACKS(twite_trainer_options_create(NULL), "options");
  LACKS(twite_trainer_options_set_loss(NULL, loss), "options");
  LACKS(twite_trainer_options_set_output(NULL, "y"), "options");
  LACKS(twite_trainer_options_set_huber_delta(NULL, 1), "options");
  LACKS(twite_trainer_options_set_class_axis(NULL, 1), "options");
  LACKS(twite_trainer_options_set_ignored_label(NULL, 1), "options");
  LACKS(twite_trainer_options_set_label_smoothing(NULL, 0), "options");
  LACKS(twite_trainer_options_set_batch_axis(NULL, 1), "options");
  LACKS(twite_trainer_options_set_sgd(NULL, 1, 0, 0, 0), "options");
  LACKS(twite_trainer_options_set_adam(NULL, 1, 0.9, 0.9, 1, 0), "options");
  LACKS(twite_trainer_options_set_adamw(NULL, 1, 0.9, 0.9, 1, 0), "options");
  LACKS(twite_trainer_options_set_warmup(NULL, 1), "options");
  LACKS(twite_trainer_options_set_cosine_schedule(NULL, 1, 0), "options");
  LACKS(twite_trainer_options_set_linear_schedule(NULL, 1, 0), "options");
  LACKS(twite_trainer_options_set_step_schedule(NULL, 1, 1), "options");
  LACKS(twite_trainer_options_set_clip_norm(NULL, 1), "options");
  LACKS(twite_trainer_options_set_clip_value(NULL, 1), "options");
  LACKS(twite_trainer_options_set_accumulation(NULL, 1), "options");
  LACKS(twite_trainer_options_add_trainable(NULL, "*"), "options");
  LACKS(twite_trainer_options_set_dropout(NULL, mode), "options");
  LACKS(twite_trainer_options_set_batch_norm(NULL, mode), "options");
  LACKS(twite_trainer_options_set_seed(NULL, 1), "options");
  LACKS(twite_trainer_options_set_threads(NULL, 1), "options");
  twite_trainer_options_destroy(NULL);

  LACKS(twite_fit_options_create(NULL), "options");
  LACKS(twite_fit_options_set_epochs(NULL, 1), "options");
  LACKS(twite_fit_options_set_batch_size(NULL, 1), "options");
  LACKS(twite_fit_options_set_shuffle(NULL, 1), "options");
  LACKS(twite_fit_options_set_callback(NULL, NULL, NULL), "options");
  LACKS(twite_fit_options_set_cancel_token(NULL, NULL), "options");
  twite_fit_options_destroy(NULL);

  twite_trainer_options* options = NULL;
  OK(twite_trainer_options_create(&options));
  LACKS(twite_trainer_options_set_output(options, NULL), "name");
  LACKS(twite_trainer_options_add_trainable(options, NULL), "pattern");
  FAILS(twite_trainer_options_set_loss(options, 256), INVALID_ARGUMENT, "256");
  FAILS(twite_trainer_options_set_dropout(options, -1), INVALID_ARGUMENT, "-1");
  FAILS(twite_trainer_options_set_batch_norm(options, 3), INVALID_ARGUMENT, "3");
  FAILS(twite_trainer_options_set_threads(options, -1), INVALID_ARGUMENT, "-1");
  twite_trainer_options_destroy(options);
}
