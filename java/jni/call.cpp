// Call and Report: the token, options and report of one call.
#include <span>

#include "message.h"

using namespace twite::jni;

TWITE_JNI(jlong, Call, newToken)(JNIEnv* env, jclass) {
  return guard(env, [] {
    return to_java(own(twite_cancel_token_create, twite_cancel_token_destroy).release());
  });
}

TWITE_JNI(void, Call, destroyToken)(JNIEnv*, jclass, jlong token) {
  twite_cancel_token_destroy(from(token));
}

TWITE_JNI(void, Call, cancelToken)(JNIEnv* env, jclass, jlong token) {
  guard(env, [&] { check(twite_cancel_token_cancel(from(token))); });
}

TWITE_JNI(void, Call, limitToken)(JNIEnv* env, jclass, jlong token, jdouble seconds) {
  guard(env, [&] { check(twite_cancel_token_set_timeout(from(token), seconds)); });
}

TWITE_JNI(jlong, Call, newOptions)(JNIEnv* env, jclass) {
  return guard(env, [] {
    return to_java(own(twite_run_options_create, twite_run_options_destroy).release());
  });
}

TWITE_JNI(void, Call, destroyOptions)(JNIEnv*, jclass, jlong options) {
  twite_run_options_destroy(from(options));
}

TWITE_JNI(void, Call, setOptions)
(JNIEnv* env, jclass, jlong options, jlong token, jlong state, jlong report) {
  guard(env, [&] {
    check(twite_run_options_set_cancel_token(from(options), from(token)));
    check(twite_run_options_set_state(from(options), from(state)));
    check(twite_run_options_set_profile(from(options), from(report)));
  });
}

TWITE_JNI(jlong, Report, create)(JNIEnv* env, jclass) {
  return guard(env,
               [] { return to_java(own(twite_report_create, twite_report_destroy).release()); });
}

TWITE_JNI(void, Report, destroy)(JNIEnv*, jclass, jlong report) {
  twite_report_destroy(from(report));
}

TWITE_JNI(jbyteArray, Report, describe)(JNIEnv* env, jclass, jlong report) {
  return guard(env, [&] {
    const twite_report_info* info = nullptr;
    check(twite_report_get_info(from(report), &info));
    Message message;
    message.add(info->weight_bytes).add(info->arena_bytes).add(info->peak_live_bytes);
    message.add(info->table).add(info->backend).add(info->device).add(info->fallback);
    message.add(info->choice).add(info->dispatches).add(info->bytes_moved).add(info->step_count);
    for (const twite_step* step : std::span(info->steps, info->step_count)) {
      message.add(step->name).add(step->op).add(step->backend).add(step->kernel);
      message.add(step->precision).add(step->fallback).add(step->output);
      message.add(step->seconds).add(step->multiply_adds);
    }
    return message.finish(env);
  });
}
