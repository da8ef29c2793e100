// Trainer.
#include "message.h"
#include "progress.h"
#include "settings.h"

using namespace twite::jni;

namespace {

constexpr Setter<twite_trainer_options> kTrainerSetters[] = {
    {"loss", calls<twite_trainer_options_set_loss>},
    {"output", calls<twite_trainer_options_set_output>},
    {"huber_delta", calls<twite_trainer_options_set_huber_delta>},
    {"class_axis", calls<twite_trainer_options_set_class_axis>},
    {"ignored_label", calls<twite_trainer_options_set_ignored_label>},
    {"label_smoothing", calls<twite_trainer_options_set_label_smoothing>},
    {"batch_axis", calls<twite_trainer_options_set_batch_axis>},
    {"sgd", calls<twite_trainer_options_set_sgd>},
    {"adam", calls<twite_trainer_options_set_adam>},
    {"adamw", calls<twite_trainer_options_set_adamw>},
    {"warmup", calls<twite_trainer_options_set_warmup>},
    {"cosine_schedule", calls<twite_trainer_options_set_cosine_schedule>},
    {"linear_schedule", calls<twite_trainer_options_set_linear_schedule>},
    {"step_schedule", calls<twite_trainer_options_set_step_schedule>},
    {"clip_norm", calls<twite_trainer_options_set_clip_norm>},
    {"clip_value", calls<twite_trainer_options_set_clip_value>},
    {"accumulation", calls<twite_trainer_options_set_accumulation>},
    {"dropout", calls<twite_trainer_options_set_dropout>},
    {"batch_norm", calls<twite_trainer_options_set_batch_norm>},
    {"seed", calls<twite_trainer_options_set_seed>},
    {"threads", calls<twite_trainer_options_set_threads>},
    {"trainable", calls<twite_trainer_options_add_trainable>},
};

Owned<twite_fit_options> fit_options(jint batch_size, jlong token) {
  Owned<twite_fit_options> options = own(twite_fit_options_create, twite_fit_options_destroy);
  check(twite_fit_options_set_batch_size(options.get(), batch_size));
  check(twite_fit_options_set_cancel_token(options.get(), from(token)));
  return options;
}

// In the order of FitProgress.
int32_t report_batch(const twite_fit_progress* now, void* listener) {
  return static_cast<const ProgressListener*>(listener)->report(
      {static_cast<double>(now->epoch), static_cast<double>(now->batch),
       static_cast<double>(now->batches), static_cast<double>(now->steps), now->loss,
       now->mean_loss, now->learning_rate});
}

}  // namespace

TWITE_JNI(jlong, Trainer, create)(JNIEnv* env, jclass, jlong model, jobjectArray settings) {
  return guard(env, [&] {
    const auto options = own(twite_trainer_options_create, twite_trainer_options_destroy);
    apply_settings(env, settings, kTrainerSetters, options.get());
    twite_trainer* trainer = nullptr;
    check(twite_trainer_create(from(model), options.get(), &trainer));
    return to_java(trainer);
  });
}

TWITE_JNI(void, Trainer, destroy)(JNIEnv*, jclass, jlong trainer) {
  twite_trainer_destroy(from(trainer));
}

TWITE_JNI(jbyteArray, Trainer, describe)(JNIEnv* env, jclass, jlong trainer) {
  return guard(env, [&] {
    const twite_spec* const* specs = nullptr;
    size_t count = 0;
    check(twite_trainer_get_trainable(from(trainer), &specs, &count));
    return Message().add(specs, count).finish(env);
  });
}

TWITE_JNI(jlong, Trainer, steps)(JNIEnv* env, jclass, jlong trainer) {
  return ask(env, twite_trainer_get_steps, trainer);
}

TWITE_JNI(jlong, Trainer, epochs)(JNIEnv* env, jclass, jlong trainer) {
  return ask(env, twite_trainer_get_epochs, trainer);
}

TWITE_JNI(jdouble, Trainer, rate)(JNIEnv* env, jclass, jlong trainer) {
  return ask(env, twite_trainer_get_learning_rate, trainer);
}

TWITE_JNI(void, Trainer, changeRate)(JNIEnv* env, jclass, jlong trainer, jdouble rate) {
  guard(env, [&] { check(twite_trainer_set_learning_rate(from(trainer), rate)); });
}

// With a list for `gradients` it only computes those.
TWITE_JNI(jdouble, Trainer, runBatch)
(JNIEnv* env, jclass, jlong trainer, jlong inputs, jlong targets, jlong options, jlong gradients) {
  return guard(env, [&] {
    double loss = 0;
    check(gradients == 0
              ? twite_trainer_step(from(trainer), from(inputs), from(targets), from(options), &loss)
              : twite_trainer_gradients(from(trainer), from(inputs), from(targets), from(options),
                                        from(gradients), &loss));
    return loss;
  });
}

TWITE_JNI(void, Trainer, runEpochs)
(JNIEnv* env, jclass, jlong trainer, jlong inputs, jlong targets, jint epochs, jint batch_size,
 jboolean shuffle, jlong token, jdoubleArray numbers, jobject stops) {
  guard(env, [&] {
    ProgressListener listener(env, numbers, stops);
    const Owned<twite_fit_options> options = fit_options(batch_size, token);
    check(twite_fit_options_set_epochs(options.get(), epochs));
    check(twite_fit_options_set_shuffle(options.get(), shuffle));
    check(twite_fit_options_set_callback(options.get(), report_batch, &listener));
    check(twite_trainer_fit(from(trainer), from(inputs), from(targets), options.get(), nullptr));
  });
}

// Writes the loss and the accuracy.
TWITE_JNI(void, Trainer, measure)
(JNIEnv* env, jclass, jlong trainer, jlong inputs, jlong targets, jint batch_size, jlong token,
 jdoubleArray results) {
  guard(env, [&] {
    jdouble found[2] = {};
    check(twite_trainer_evaluate(from(trainer), from(inputs), from(targets),
                                 fit_options(batch_size, token).get(), &found[0], &found[1]));
    env->SetDoubleArrayRegion(results, 0, 2, found);
  });
}

TWITE_JNI(void, Trainer, readWeights)(JNIEnv* env, jclass, jlong trainer, jlong list) {
  guard(env, [&] { check(twite_trainer_get_weights(from(trainer), from(list))); });
}

TWITE_JNI(void, Trainer, writeWeights)(JNIEnv* env, jclass, jlong trainer, jlong list) {
  guard(env, [&] { check(twite_trainer_set_weights(from(trainer), from(list))); });
}

TWITE_JNI(jlong, Trainer, newModel)(JNIEnv* env, jclass, jlong trainer) {
  return to_java(ask(env, twite_trainer_snapshot, trainer));
}

TWITE_JNI(void, Trainer, writeModel)(JNIEnv* env, jclass, jlong trainer, jstring path) {
  guard(env, [&] { check(twite_trainer_export(from(trainer), utf8(env, path).c_str())); });
}

TWITE_JNI(void, Trainer, writeCheckpoint)(JNIEnv* env, jclass, jlong trainer, jstring path) {
  guard(env, [&] { check(twite_trainer_save(from(trainer), utf8(env, path).c_str())); });
}

TWITE_JNI(void, Trainer, readCheckpoint)(JNIEnv* env, jclass, jlong trainer, jstring path) {
  guard(env, [&] { check(twite_trainer_restore(from(trainer), utf8(env, path).c_str())); });
}
